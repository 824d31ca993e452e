/* A comparison as text: the changes, each view's table, and the call paths that differ. */
#include "base/wall_clock.h"
#include "diff/formats.h"

#define DEFAULT_ENTRIES 10
#define FLAME_LINES 30
#define DEEPEST_INDENT 30
#define BAR_WIDTH 10

static void write_line(FILE *out, const char *prefix, const char *text)
{
	scoped_buffer struct buffer safe = { 0 };

	text_append_safe(&safe, text);
	fprintf(out, "%s%s\n", prefix, buffer_text(&safe));
}

void comparison_describe_sides(const struct comparison *comparison, struct buffer *out)
{
	buffer_printf(out, "Before: %s (%s). After: %s (%s).", comparison->names[BEFORE],
		      format_period(comparison->lengths_ns[BEFORE]).text, comparison->names[AFTER],
		      format_period(comparison->lengths_ns[AFTER]).text);
}

void comparison_format_titles(struct buffer *out)
{
	buffer_printf(out, "%8s  %8s  %9s  %8s  NAME", "BEFORE", "AFTER", "CHANGE", "NOISE");
}

void compared_row_format(const struct compared_row *row, struct buffer *out)
{
	const struct difference *difference = &row->difference;
	struct short_text change = difference_format(difference);

	buffer_printf(out, "%8s  %8s  %9s  %8s  ", format_duration(difference->ns[BEFORE]).text,
		      format_duration(difference->ns[AFTER]).text,
		      difference_is_change(difference) ? change.text : "none",
		      format_duration(difference->noise_ns).text);
	compared_row_describe(row, out);
}

static void write_table(FILE *out, const char *unit, const struct compared_view *compared,
			uint64_t entries)
{
	size_t count = limited(compared->rows.count, entries);
	scoped_buffer struct buffer line = { 0 };

	fprintf(out, "\n%s by %s, %s time in each %s:%s\n", compared->view->name,
		compared->grouping, compared->column, unit, count ? "" : " none");
	if (!count)
		return;
	comparison_format_titles(&line);
	write_line(out, "", line.bytes);
	for (size_t i = 0; i < count; i++) {
		buffer_truncate(&line, 0);
		compared_row_format(&compared->rows.items[i], &line);
		write_line(out, "", line.bytes);
	}
	if (count < compared->rows.count)
		fprintf(out, "(%zu more rows; --entries shows more)\n",
			compared->rows.count - count);
}

static void write_tables(FILE *out, const struct comparison *comparison, bool that_differ,
			 uint64_t entries)
{
	vector_for_each(compared, &comparison->views) {
		if (compared_view_differs(compared) == that_differ)
			write_table(out, comparison_unit(comparison), compared,
				    entries ? entries : DEFAULT_ENTRIES);
	}
}

static struct difference difference_of(const struct flame_node *node)
{
	return (struct difference){ .ns = { node->by_side[BEFORE], node->by_side[AFTER] } };
}

/* Its callees' changes may cancel out in it. */
static bool leads_to_change(const struct flame_tree *tree, const struct flame_node *top)
{
	for (const struct flame_node *node = top; node; node = flame_node_next(node, top, true)) {
		if (flame_node_direction(tree, node))
			return true;
	}
	return false;
}

static void write_frame(FILE *out, const struct flame_tree *tree, const struct flame_node *node)
{
	struct difference difference = difference_of(node);
	uint64_t whole_ns = MAX(MAX(tree->root->by_side[BEFORE], tree->root->by_side[AFTER]), 1);
	double share = MIN((double)difference_size_ns(&difference) / (double)whole_ns, 1);
	size_t width = flame_node_direction(tree, node) ? MAX(scaled(BAR_WIDTH, share), 1) : 0;
	scoped_buffer struct buffer line = { 0 };

	buffer_printf(&line, "%9s  ", difference_format(&difference).text);
	buffer_repeat(&line, difference_is_rise(&difference) ? '+' : '-', width);
	buffer_repeat(&line, ' ', BAR_WIDTH - width + (size_t)MIN(node->depth, DEEPEST_INDENT));
	buffer_puts(&line, node->name);
	write_line(out, "", line.bytes);
}

/* A flame graph on its side, with each callee below its caller. */
static void write_flames(FILE *out, const char *unit, const struct compared_view *compared)
{
	const struct flame_tree *tree = &compared->flames;
	const struct flame_node *node = flame_node_next(tree->root, tree->root, true);
	size_t lines = 0;

	while (node) {
		bool is_shown = leads_to_change(tree, node);

		if (is_shown && !lines)
			fprintf(out, "\nThe call paths of %s that differ, in each %s:\n",
				compared->view->name, unit);
		if (is_shown && lines++ == FLAME_LINES) {
			fputs("(the screen and --format folded have the rest)\n", out);
			return;
		}
		if (is_shown)
			write_frame(out, tree, node);
		node = flame_node_next(node, tree->root, is_shown);
	}
}

void comparison_write_text(FILE *out, const struct comparison *comparison,
			   const struct export_options *options)
{
	scoped_buffer struct buffer sides = { 0 };

	if (comparison->changes.count)
		fputs("Changes:\n", out);
	else
		write_line(out, "", comparison_verdict(comparison));
	vector_for_each(change, &comparison->changes)
		write_line(out, "- ", change->text);
	comparison_describe_sides(comparison, &sides);
	write_line(out, "\n", sides.bytes);
	vector_for_each(note, &comparison->notes)
		write_line(out, "", *note);
	write_tables(out, comparison, true, options->entries);
	write_tables(out, comparison, false, options->entries);
	vector_for_each(compared, &comparison->views) {
		if (comparison->changes.count &&
		    (comparison->views.count == 1 ||
		     compared->view == comparison->changes.items[0].view))
			write_flames(out, comparison_unit(comparison), compared);
	}
}
