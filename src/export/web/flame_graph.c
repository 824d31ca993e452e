/* A flame graph as an <svg> element. */
#include "export/web/flame_graph.h"

#include <inttypes.h>

#include "export/web/markup.h"
#include "symbols/short_name.h"

#define LISTED_FRAME_LIMIT 100000
#define DRAWN_FRAME_LIMIT 2000
#define NAME_LIMIT 400 /* in bytes; a C++ name can run to thousands */
/* A frame is drawn, and then named, if it has this part of the width. */
#define DRAWN_DIVISOR 400
#define NAMED_DIVISOR 60
/* In pixels. flame_graph.js has the same row. */
#define ROW_HEIGHT 18
#define CAPTION_HEIGHT 22
#define LEGEND_HEIGHT 22
/* The letters that fit across the picture, where no script measures it. */
#define STILL_COLUMNS 160

enum colour {
	COLOUR_LABEL,
	COLOUR_USER,
	COLOUR_KERNEL,
	COLOUR_GOOD,
	COLOUR_CAUTION,
	COLOUR_ACCENT,
	COLOUR_MORE,
	COLOUR_LESS,
	COLOURS,
};

/* As in flame_graph.css. */
static const char *const colour_classes[COLOURS] = {
	[COLOUR_LABEL] = "label", [COLOUR_USER] = "user",      [COLOUR_KERNEL] = "kernel",
	[COLOUR_GOOD] = "green",  [COLOUR_CAUTION] = "yellow", [COLOUR_ACCENT] = "blue",
	[COLOUR_MORE] = "more",	  [COLOUR_LESS] = "less",
};

static enum colour colour_of_tone(enum tone tone)
{
	if (tone == TONE_GOOD)
		return COLOUR_GOOD;
	return tone == TONE_CAUTION ? COLOUR_CAUTION : COLOUR_ACCENT;
}

static enum colour colour_of(const struct flame_tree *tree, const struct flame_node *node)
{
	static const enum colour of_frames[] = { [FLAME_LABEL] = COLOUR_LABEL,
						 [FLAME_USER] = COLOUR_USER,
						 [FLAME_KERNEL] = COLOUR_KERNEL };
	static const enum colour of_directions[] = { COLOUR_LESS, COLOUR_LABEL, COLOUR_MORE };
	size_t heaviest = 0;

	if (tree->is_differential)
		return of_directions[flame_node_direction(tree, node) + 1];
	if (!tree->kinds || !node->parent)
		return of_frames[node->kind];
	for (size_t kind = 1; kind < COLOURED_KIND_LIMIT; kind++) {
		if (node->by_kind[kind] > node->by_kind[heaviest])
			heaviest = kind;
	}
	return colour_of_tone(tree->kinds[heaviest].tone);
}

/* The next of those that are heavier than `weight`, with parents first. NULL after the last. */
static const struct flame_node *next_heavier(const struct flame_tree *tree,
					     const struct flame_node *node, uint64_t weight)
{
	node = flame_node_next(node, tree->root, true);
	while (node && node->weight <= weight)
		node = flame_node_next(node, tree->root, false);
	return node;
}

static int compare_weights(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

void flame_graph_lay_out(struct flame_graph *graph)
{
	const struct flame_tree *tree = graph->tree;
	VECTOR(uint64_t) weights = { 0 };
	int32_t depth = 0;

	map_for_each(const struct flame_node, node, &tree->nodes)
		vector_push(&weights, node->weight);
	vector_sort(&weights, compare_weights);
	if (weights.count > LISTED_FRAME_LIMIT)
		graph->unlisted_weight = weights.items[LISTED_FRAME_LIMIT];
	graph->undrawn_weight = tree->root->weight / DRAWN_DIVISOR;
	if (weights.count > DRAWN_FRAME_LIMIT)
		graph->undrawn_weight =
			MAX(graph->undrawn_weight, weights.items[DRAWN_FRAME_LIMIT]);
	vector_for_each(weight, &weights)
		graph->unlisted_frames += *weight && *weight <= graph->unlisted_weight;
	vector_free(&weights);

	for (const struct flame_node *node = tree->root; node;
	     node = next_heavier(tree, node, graph->undrawn_weight))
		depth = MAX(depth, node->depth);
	graph->height =
		(graph->caption ? CAPTION_HEIGHT : 0) + LEGEND_HEIGHT + (depth + 1) * ROW_HEIGHT;
}

static void write_name(FILE *out, const char *whole, size_t columns)
{
	scoped_buffer struct buffer name = { 0 };

	name_shorten(&name, whole, columns);
	if (name.size > NAME_LIMIT) {
		size_t size = NAME_LIMIT;

		while (size && (name.bytes[size] & 0xc0) == 0x80)
			size--; /* to the start of a character */
		buffer_truncate(&name, size);
		buffer_puts(&name, "...");
	}
	markup_write_text(out, buffer_text(&name));
}

/* The name, and then after tabs any shorter forms, for the script to draw in narrow frames. */
static void write_name_forms(FILE *out, const char *name)
{
	size_t essential = name_essential_width(name);
	scoped_buffer struct buffer shortest = { 0 };

	write_name(out, name, NAME_LIMIT);
	if (essential < text_width(name)) {
		fputc('\t', out);
		write_name(out, name, essential);
	}
	name_shorten(&shortest, name, 0);
	if (text_width(buffer_text(&shortest)) < essential) {
		fputc('\t', out);
		write_name(out, name, 0);
	}
}

static struct short_text format_weight(const struct flame_graph *graph, uint64_t weight)
{
	const char *mark = graph->is_estimated ? "~" : "";

	if (graph->count_unit)
		return short_text_printf("%s%" PRIu64 " %s", mark, weight, graph->count_unit);
	return short_text_printf("%s%s", mark, format_duration(weight).text);
}

/*
 * One element has each name on a line. The other has a line for each frame, with parents first:
 * its depth, the numbers of its name and colour, its weight, and the part of that which is "after".
 */
static void write_metadata(FILE *out, const struct flame_graph *graph)
{
	const struct flame_tree *tree = graph->tree;
	struct map numbers = { 0 }; /* from the address of a name, which the tree has interned */
	scoped_buffer struct buffer frames = { 0 };

	fputs("<metadata class=\"names\">", out);
	for (const struct flame_node *node = tree->root; node;
	     node = next_heavier(tree, node, graph->unlisted_weight)) {
		bool is_new;
		size_t *number = map_obtain(&numbers, &node->name, sizeof(node->name),
					    sizeof(*number), &is_new);

		if (is_new) {
			*number = numbers.count - 1;
			write_name_forms(out, node->name);
			fputc('\n', out);
		}
		buffer_printf(&frames, "%d %zu %d %" PRIu64, node->depth, *number,
			      colour_of(tree, node), node->weight);
		if (tree->is_differential)
			buffer_printf(&frames, " %" PRIu64, node->by_side[1]);
		buffer_puts(&frames, "\n");
	}
	fprintf(out, "</metadata>\n<metadata class=\"tree%s\">%s</metadata>\n",
		graph->unlisted_frames ? " partial" : "", buffer_text(&frames));
	map_clear(&numbers);
}

static void write_swatch(FILE *out, enum colour colour, const char *meaning)
{
	fprintf(out, " <tspan class=\"%s\">&#x25a0;</tspan> %s&#x2003;", colour_classes[colour],
		meaning);
}

static void write_legend(FILE *out, const struct flame_graph *graph, int32_t y)
{
	const struct flame_tree *tree = graph->tree;

	fprintf(out, "<text class=\"note\" y=\"%" PRId32 "\">", y);
	if (tree->is_differential) {
		write_swatch(out, COLOUR_MORE, "more after");
		write_swatch(out, COLOUR_LESS, "less after");
		write_swatch(out, COLOUR_LABEL, "about the same");
	} else if (tree->kinds) {
		fputs("Mostly&#x2002;", out);
		for (const struct kind_name *kind = tree->kinds; kind->name; kind++)
			write_swatch(out, colour_of_tone(kind->tone), kind->name);
	} else {
		write_swatch(out, COLOUR_USER, "user space");
		write_swatch(out, COLOUR_KERNEL, "kernel");
	}
	if (graph->unlisted_frames)
		fprintf(out, "%zu frames of %s or less are left out, of searches too.",
			graph->unlisted_frames, format_weight(graph, graph->unlisted_weight).text);
	fputs("</text>\n", out);
}

/* It is an <svg> of its own, since that cuts the name off at its edge, at any width. */
static void write_frame(FILE *out, const struct flame_graph *graph, const struct flame_node *node,
			uint64_t start)
{
	const struct flame_tree *tree = graph->tree;
	double whole = (double)MAX(tree->root->weight, 1);
	double percent = 100 * (double)node->weight / whole;

	fprintf(out,
		"<svg class=\"frame %s\" x=\"%.3f%%\" y=\"%d\" width=\"%.3f%%\" "
		"height=\"%d\"><title>",
		colour_classes[colour_of(tree, node)], 100 * (double)start / whole,
		node->depth * ROW_HEIGHT, percent, ROW_HEIGHT);
	write_name(out, node->name, NAME_LIMIT);
	if (tree->is_differential)
		fprintf(out, " (%s before, %s after)", format_weight(graph, node->by_side[0]).text,
			format_weight(graph, node->by_side[1]).text);
	else
		fprintf(out, " (%s, %.1f%%)", format_weight(graph, node->weight).text, percent);
	fputs("</title><rect width=\"100%\" height=\"100%\"/>", out);
	if (node->weight >= tree->root->weight / NAMED_DIVISOR) {
		fputs("<text x=\"4\" y=\"13\">", out);
		write_name(out, node->name, (size_t)(percent * STILL_COLUMNS / 100));
		fputs("</text>", out);
	}
	fputs("</svg>\n", out);
}

/* A frame that is listed but not drawn keeps its room, so nothing moves when the script draws. */
static void write_frames(FILE *out, const struct flame_graph *graph)
{
	const struct flame_tree *tree = graph->tree;
	VECTOR(uint64_t) starts = { 0 }; /* of the next frame, at each depth */

	vector_push(&starts, 0);
	for (const struct flame_node *node = tree->root; node;
	     node = next_heavier(tree, node, graph->unlisted_weight)) {
		uint64_t start = starts.items[node->depth];

		starts.items[node->depth] += node->weight;
		starts.count = (size_t)node->depth + 1;
		vector_push(&starts, start);
		if (node->weight > graph->undrawn_weight || !node->parent)
			write_frame(out, graph, node, start);
	}
	vector_free(&starts);
}

void flame_graph_write(FILE *out, const struct flame_graph *graph, int32_t y)
{
	int32_t top = graph->caption ? CAPTION_HEIGHT : 0;

	if (y)
		fprintf(out, "<svg class=\"flame\" x=\"1%%\" y=\"%" PRId32 "\" width=\"98%%\"", y);
	else
		fputs("<svg class=\"flame\" width=\"100%\"", out);
	fprintf(out, " height=\"%" PRId32 "\" data-unit=\"%s\" data-mark=\"%s\" data-colours=\"",
		graph->height, graph->count_unit ? graph->count_unit : "",
		graph->is_estimated ? "~" : "");
	for (size_t i = 0; i < COLOURS; i++)
		fprintf(out, "%s%s", i ? " " : "", colour_classes[i]);
	fputs("\">\n", out);
	if (graph->caption) {
		fputs("<text class=\"caption\" y=\"14\">", out);
		markup_write_text(out, graph->caption);
		fputs("</text>\n", out);
	}
	write_legend(out, graph, top + 14);
	fprintf(out, "<svg class=\"frames\" y=\"%" PRId32 "\">\n", top + LEGEND_HEIGHT);
	write_frames(out, graph);
	fputs("</svg>\n", out);
	write_metadata(out, graph);
	fputs("</svg>\n", out);
}

struct flame_graph flame_graph_of_view(const struct view_snapshot *shown, const struct table *table,
				       struct flame_tree *tree)
{
	flame_tree_build_whole(tree, shown->view, shown->settings->grouping, table);
	return (struct flame_graph){ .tree = tree,
				     .count_unit = shown->view->count_unit,
				     .is_estimated = table->summary.estimated };
}
