/* Pieces of text that the screen and the text format share. */
#include "report/describe.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"

void view_summarise_events(const struct view *view, const struct table *table, struct buffer *out)
{
	const struct stats *stats = &table->summary.stats;
	const char *mark = table->summary.estimated ? "~" : "";
	const char *events = view->words.events;

	if (stats->summed)
		buffer_printf(out, "uncounted %s", events);
	else if (stats->count == 1)
		buffer_printf(out, "%s1 %.*s", mark, (int)(strlen(events) - strlen("s")), events);
	else
		buffer_printf(out, "%s%" PRIu64 " %s", mark, stats->count, events);
	if (!view->count_unit)
		buffer_printf(out, ", %s%s", mark, format_duration(stats->total_ns).text);
	if (stats->open)
		buffer_printf(out, ", %" PRIu64 " open", stats->open);
}

void view_summarise(const struct view_data *data, const struct table *table, struct buffer *out)
{
	if (data->view->summarise)
		data->view->summarise(data, table, out);
	else
		view_summarise_events(data->view, table, out);
}

void format_frame_line(struct buffer *out, const struct frame *frame)
{
	frame_describe(out, frame);
	if (frame->inlined)
		buffer_puts(out, " (inlined)");
	if (frame->file)
		buffer_printf(out, "  %s:%" PRIu32, base_name(frame->file), frame->line);
	if (frame->symbol && frame->object)
		buffer_printf(out, "  %s", base_name(frame->object));
}

void format_hot_line(struct buffer *out, const struct row *row, const struct hot_line *line)
{
	const struct frame *frame = line->frame;

	buffer_printf(out, "%5.1f%%  ",
		      100 * (double)line->total_ns / (double)MAX(row_total_ns(row), 1));
	if (frame->file)
		buffer_printf(out, "%s:%" PRIu32 "  ", base_name(frame->file), frame->line);
	if (!frame->file && hot_lines_have_offsets(row->fields))
		frame_describe(out, frame);
	else
		frame_name_function(out, frame);
}

const char *format_culprit_heading(struct buffer *out, const struct view *view,
				   const struct culprit *culprit)
{
	const char *clause = NULL;

	if (view->describe_culprit) {
		view->describe_culprit(culprit, out, &clause);
	} else {
		buffer_puts(out, "woken by ");
		culprit_describe(culprit, out);
	}
	return clause;
}

void format_whole_culprit_heading(struct buffer *out, const struct view *view,
				  const struct culprit *culprit)
{
	const char *clause = format_culprit_heading(out, view, culprit);

	if (clause)
		buffer_printf(out, ", %s", clause);
}

void format_direct_columns(struct buffer *out, const struct view *view, const struct direct *direct)
{
	struct row row = direct_as_row(view_entry_type(view), direct);
	scoped_buffer struct buffer cell = { 0 };
	const char *gap = "";

	for (const struct column *const *each = view->direct_columns; each && *each; each++) {
		column_format(*each, &row, &cell);
		if ((*each)->unit == UNIT_TEXT)
			buffer_printf(out, "%s%s", gap, buffer_text(&cell));
		else
			buffer_printf(out, "%s%s %s", gap, (*each)->name, buffer_text(&cell));
		gap = "  ";
	}
}
