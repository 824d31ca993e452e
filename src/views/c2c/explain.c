/* A cache line as a finding, as details, and as call paths. */
#include "views/c2c/explain.h"

#include <inttypes.h>

#include "views/c2c/words.h"

static void add_finding(const struct view_query *asked, const struct row *row)
{
	const struct cache_line *line = line_of(row);
	struct finding finding = { .kind = FINDING_CACHE_LINE,
				   .view = asked->view,
				   .grouping = "line",
				   .key = row->heaviest,
				   .total_ns = row->stats.total_ns,
				   .busy_share = 1 };
	scoped_buffer struct buffer fields = { 0 };
	scoped_buffer struct buffer text = { 0 };

	buffer_printf(&text, "%zu threads of %s fight over the cache line of ", line->threads.count,
		      row->heaviest.process);
	line_say_fields(line, UINT64_MAX, &fields);
	buffer_puts(&text, buffer_text(&fields));
	buffer_printf(&text, " at 0x%" PRIx64 ": %s sharing", row->heaviest.address,
		      sharing_name(line->sharing));
	finding.share =
		MIN((double)finding.total_ns /
			    (double)MAX(window_length_ns(asked->window) * line->threads.count, 1),
		    1);
	finding_set(&finding.object, "%s", buffer_text(&fields));
	finding_set(&finding.advice, "%s",
		    line->sharing == SHARING_TRUE
			    ? "Give each thread a copy of its own, and sum them when read"
			    : "Pad the fields so that each thread's are in a line of their own");
	finding_add_hop(&finding, buffer_text(&fields), row->heaviest.pid,
			"%" PRIu64 " samples in %zu threads", row->stats.count,
			line->threads.count);
	findings_add(asked->findings, finding, &text);
}

void c2c_find(const struct view_query *asked)
{
	struct view_query of_lines = *asked;
	struct table lines;

	if (!dataset_view_runs(asked->dataset, asked->view))
		return;
	of_lines.fields = asked->view->groupings[0].fields;
	query_table(&of_lines, &lines);
	for (size_t i = 0; i < MIN(lines.rows.count, FINDING_LIMIT); i++) {
		if (line_of(lines.rows.items[i])->sharing != SHARING_UNCONFIRMED)
			add_finding(asked, lines.rows.items[i]);
	}
	table_free(&lines);
}

static void add_drawing(struct details *details, const char *heading, const struct cache_line *line,
			void (*draw)(const struct cache_line *line, word_list *lines))
{
	word_list drawn = { 0 };

	if (details->place == DETAILS_ON_PAGE)
		details_add(details, DETAIL_HEADING, TONE_PLAIN, heading);
	draw(line, &drawn);
	vector_for_each(text, &drawn)
		details_add(details, DETAIL_VERBATIM, text == drawn.items ? TONE_FAINT : TONE_PLAIN,
			    *text);
	words_free(&drawn);
}

void c2c_details(const struct row *row, struct details *details)
{
	scoped_buffer struct buffer advice = { 0 };

	buffer_puts(&details->title, "the line");
	if (!row || details->place == DETAILS_IN_TEXT)
		return;
	line_advise(line_of(row), &advice);
	details_add(details, DETAIL_WRAPPED, TONE_STRONG, buffer_text(&advice));
	add_drawing(details, "Bytes", line_of(row), line_draw_bytes);
	add_drawing(details, "Accesses", line_of(row), line_tabulate);
}

/* From the process to the line, the field, and the function that accessed it. */
void c2c_walk_paths(struct path_builder *builder, const struct row *row)
{
	const struct cache_line *line = line_of(row);
	scoped_buffer struct buffer name = { 0 };

	path_add_label(builder, row->heaviest.process);
	if (!line_describe_variable(line, &name))
		buffer_puts(&name, "line");
	buffer_printf(&name, " at 0x%" PRIx64 " (%s)", row->heaviest.address,
		      sharing_name(line->sharing));
	path_add_text(builder, buffer_text(&name));
	vector_for_each(access, &line->accesses) {
		buffer_truncate(&name, 0);
		if (!access_describe_field(access, &name))
			buffer_printf(&name, "+0x%x", access->shape.offset);
		path_add_text(builder, buffer_text(&name));
		if (access->function)
			path_add_frame(builder, access->function);
		path_end(builder, access->samples, 2);
	}
}
