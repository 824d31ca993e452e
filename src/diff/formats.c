/* A comparison as JSON, CSV and folded stacks. */
#include "diff/formats.h"

#include <inttypes.h>

#include "export/json.h"

#define SCHEMA 1

static void add_json_difference(FILE *out, const struct difference *difference)
{
	fprintf(out, "\"before_ns\":%" PRIu64, difference->ns[BEFORE]);
	json_add_number(out, "after_ns", true, difference->ns[AFTER]);
	json_add_number(out, "noise_ns", true, difference->noise_ns);
}

static void write_json_view(FILE *out, const struct compared_view *compared, uint64_t entries)
{
	fprintf(out, "\"%s\":{\"group_by\":\"%s\",\"column\":\"%s\",\"rows\":[",
		compared->view->name, compared->grouping, compared->column);
	for (size_t i = 0; i < limited(compared->rows.count, entries); i++) {
		const struct compared_row *row = &compared->rows.items[i];

		fputs(i ? ",{" : "{", out);
		add_json_difference(out, &row->difference);
		fprintf(out, ",\"changed\":%s",
			difference_is_change(&row->difference) ? "true" : "false");
		vector_for_each(label, &row->labels.list)
			json_add_text(out, label->name, *label->value ? label->value : NULL);
		fputc('}', out);
	}
	fputs("]}", out);
}

static void add_json_side(FILE *out, const struct comparison *comparison, enum side side)
{
	fprintf(out, ",\"%s\":{\"name\":", side == BEFORE ? "before" : "after");
	json_write_string(out, comparison->names[side]);
	json_add_number(out, "span_ns", true, comparison->lengths_ns[side]);
	json_add_number(out, "busy_ns", true, comparison->busy_ns[side]);
	fputc('}', out);
}

static void write_json(FILE *out, const struct comparison *comparison,
		       const struct export_options *options)
{
	fprintf(out, "{\"schema\":%d", SCHEMA);
	json_add_text(out, "verdict", comparison_verdict(comparison));
	json_add_text(out, "per", comparison_unit(comparison));
	add_json_side(out, comparison, BEFORE);
	add_json_side(out, comparison, AFTER);
	fputs(",\"changes\":[", out);
	vector_for_each(change, &comparison->changes) {
		fputs(change == comparison->changes.items ? "{" : ",{", out);
		add_json_difference(out, &change->difference);
		json_add_text(out, "view", change->view->name);
		json_add_text(out, "text", change->text);
		fprintf(out, ",\"regression\":%s}", change->is_regression ? "true" : "false");
	}
	fputs("],\"notes\":[", out);
	vector_for_each(note, &comparison->notes) {
		fputs(note == comparison->notes.items ? "" : ",", out);
		json_write_string(out, *note);
	}
	fputs("],\"views\":{", out);
	vector_for_each(compared, &comparison->views) {
		fputs(compared == comparison->views.items ? "" : ",", out);
		write_json_view(out, compared, options->entries);
	}
	fputs("}}\n", out);
}

/* The views have different labels, so those share one column. */
static void write_csv(FILE *out, const struct comparison *comparison,
		      const struct export_options *options)
{
	fputs("view,name,before_ns,after_ns,noise_ns,changed\n", out);
	vector_for_each(compared, &comparison->views) {
		for (size_t i = 0; i < limited(compared->rows.count, options->entries); i++) {
			const struct difference *difference = &compared->rows.items[i].difference;
			scoped_buffer struct buffer name = { 0 };

			compared_row_describe(&compared->rows.items[i], &name);
			fprintf(out, "%s,", compared->view->name);
			csv_write_text(out, buffer_text(&name), ",");
			fprintf(out, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%s\n",
				difference->ns[BEFORE], difference->ns[AFTER], difference->noise_ns,
				difference_is_change(difference) ? "true" : "false");
		}
	}
}

static void write_folded_path(FILE *out, const char *root, const struct flame_node *leaf)
{
	uint64_t own_ns[] = { leaf->by_side[BEFORE], leaf->by_side[AFTER] };
	VECTOR(const struct flame_node *) path = { 0 };
	scoped_buffer struct buffer text = { 0 };

	for (const struct flame_node *child = leaf->first_child; child;
	     child = child->next_sibling) {
		own_ns[BEFORE] -= child->by_side[BEFORE];
		own_ns[AFTER] -= child->by_side[AFTER];
	}
	if (!own_ns[BEFORE] && !own_ns[AFTER])
		return;
	for (const struct flame_node *node = leaf; node->parent; node = node->parent)
		vector_push(&path, node);
	buffer_puts(&text, root);
	for (size_t i = path.count; i--;) {
		folded_add_step(&text, path.items[i]->name);
		buffer_puts(&text, path.items[i]->kind == FLAME_KERNEL ? "_[k]" : "");
	}
	fprintf(out, "%s %" PRIu64 " %" PRIu64 "\n", buffer_text(&text), own_ns[BEFORE],
		own_ns[AFTER]);
	vector_free(&path);
}

/* With two weights on each line, as difffolded.pl writes them for flamegraph.pl. */
static void write_folded(FILE *out, const struct comparison *comparison,
			 const struct export_options *options)
{
	(void)options;
	vector_for_each(compared, &comparison->views) {
		const struct flame_node *root = compared->flames.root, *node = root;

		while ((node = flame_node_next(node, root, true)))
			write_folded_path(
				out, comparison->views.count > 1 ? compared->view->name : "", node);
	}
}

comparison_writer *comparison_writer_of(const struct format *format)
{
	if (format == &text_format)
		return comparison_write_text;
	if (format == &json_format)
		return write_json;
	if (format == &html_format)
		return comparison_write_html;
	if (format == &svg_format)
		return comparison_write_svg;
	if (format == &csv_format)
		return write_csv;
	return format == &folded_format ? write_folded : NULL;
}
