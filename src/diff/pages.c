/* A comparison for a browser: a report in HTML, or its differential flame graphs in SVG. */
#include <inttypes.h>

#include "diff/formats.h"
#include "export/web/document.h"
#include "export/web/html.h"

static struct flame_graph graph_of(const struct compared_view *compared, char *caption)
{
	struct flame_graph graph = { .tree = &compared->flames, .caption = caption };

	flame_graph_lay_out(&graph);
	return graph;
}

static bool has_flames(const struct compared_view *compared)
{
	return compared->flames.root && compared->flames.root->weight;
}

static char *make_title(const struct comparison *comparison)
{
	return must_asprintf("pxtop diff: %s and %s", comparison->names[BEFORE],
			     comparison->names[AFTER]);
}

void comparison_write_svg(FILE *out, const struct comparison *comparison,
			  const struct export_options *options)
{
	struct flame_graph graphs[VIEW_LIMIT] = { 0 };
	scoped_free char *title = make_title(comparison);
	struct buffer sides = { 0 };
	word_list notes = { 0 };
	size_t count = 0;

	(void)options;
	comparison_describe_sides(comparison, &sides);
	vector_push(&notes, must_strdup(comparison_verdict(comparison)));
	vector_push(&notes, sides.bytes);
	vector_for_each(note, &comparison->notes)
		vector_push(&notes, must_strdup(*note));
	vector_for_each(compared, &comparison->views) {
		if (has_flames(compared))
			graphs[count++] = graph_of(
				compared,
				must_asprintf(
					"%s, in each %s. A frame is as wide as both sides together",
					compared->view->name, comparison_unit(comparison)));
	}
	svg_write(out, title, &notes, graphs, count);
	for (size_t i = 0; i < count; i++)
		free(graphs[i].caption);
	words_free(&notes);
}

static void write_duration_cell(FILE *out, uint64_t ns)
{
	html_write_number_cell(out, format_duration(ns).text, ns);
}

static void write_row(FILE *out, const struct compared_row *row)
{
	const struct difference *difference = &row->difference;
	bool is_rise = difference_is_rise(difference);
	scoped_buffer struct buffer name = { 0 };

	fputs("<tbody><tr>", out);
	write_duration_cell(out, difference->ns[BEFORE]);
	write_duration_cell(out, difference->ns[AFTER]);
	if (difference_is_change(difference))
		fprintf(out, "<td class=\"number %s\" data-value=\"%s%" PRIu64 "\">%s</td>",
			is_rise ? "warning" : "good", is_rise ? "" : "-",
			difference_size_ns(difference), difference_format(difference).text);
	else
		html_write_number_cell(out, "none", 0);
	write_duration_cell(out, difference->noise_ns);
	compared_row_describe(row, &name);
	markup_write_element(out, "td", NULL, buffer_text(&name));
	fputs("</tr></tbody>\n", out);
}

static void write_view(FILE *out, const char *unit, const struct compared_view *compared,
		       uint64_t entries)
{
	size_t count = limited(compared->rows.count, entries ? entries : HTML_DEFAULT_ROWS);
	const char *name = compared->view->name;

	fprintf(out,
		"<section id=\"view-%s\">\n<h2>%s <small>by %s, %s time in each %s</small></h2>\n",
		name, name, compared->grouping, compared->column, unit);
	if (has_flames(compared)) {
		struct flame_graph graph = graph_of(compared, NULL);

		flame_graph_write(out, &graph, 0);
	}
	fputs("<div class=\"scroller\"><table class=\"rows\">\n<thead><tr>", out);
	html_write_title_cell(out, "BEFORE", "Its time in the first recording", true);
	html_write_title_cell(out, "AFTER", "Its time in the second recording", true);
	html_write_title_cell(out, "CHANGE", "The difference, if that is more than noise", true);
	html_write_title_cell(out, "NOISE", "How much it varies within each recording", true);
	html_write_title_cell(out, "NAME", "What the row stands for", false);
	fputs("</tr></thead>\n", out);
	for (size_t i = 0; i < count; i++)
		write_row(out, &compared->rows.items[i]);
	fputs("</table></div>\n", out);
	html_write_row_limit(out, count, compared->rows.count);
	fputs("</section>\n", out);
}

static void write_views(FILE *out, const struct comparison *comparison, bool that_differ,
			uint64_t entries)
{
	vector_for_each(compared, &comparison->views) {
		if (compared->rows.count && compared_view_differs(compared) == that_differ)
			write_view(out, comparison_unit(comparison), compared, entries);
	}
}

void comparison_write_html(FILE *out, const struct comparison *comparison,
			   const struct export_options *options)
{
	scoped_free char *title = make_title(comparison);
	struct html_document document = html_begin(out, title);
	scoped_buffer struct buffer sides = { 0 };

	fputs("<main>\n<p class=\"brand\">pxtop diff</p>\n", out);
	markup_write_element(out, "h1", NULL, comparison_verdict(comparison));
	comparison_describe_sides(comparison, &sides);
	markup_write_element(out, "p", "note", buffer_text(&sides));
	vector_for_each(note, &comparison->notes)
		markup_write_element(out, "p", "note", *note);
	if (comparison->changes.count) {
		fputs("<section id=\"changes\">\n<h2>Changes</h2>\n<ul>\n", out);
		vector_for_each(change, &comparison->changes)
			markup_write_element(out, "li", NULL, change->text);
		fputs("</ul>\n</section>\n", out);
	}
	write_views(out, comparison, true, options->entries);
	write_views(out, comparison, false, options->entries);
	fputs("<p class=\"note\">A frame is as wide as both sides together.</p>\n</main>\n", out);
	html_end(&document);
}
