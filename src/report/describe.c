/* Pieces of text that the screen and the text format share. */
#include "report/describe.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "symbols/short_name.h"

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
		buffer_printf(out, ", %" PRIu64 " ongoing", stats->open);
}

void view_summarise(const struct view_data *data, const struct table *table, struct buffer *out)
{
	if (data->view->summarise)
		data->view->summarise(data, table, out);
	else
		view_summarise_events(data->view, table, out);
}

/* Appends the name, shortened to what is left of the width. */
static void append_function(struct buffer *out, const char *name, size_t width)
{
	name_shorten(out, name, width - MIN(width, text_width(buffer_text(out))));
}

static void append_source(struct buffer *out, const struct frame *frame)
{
	if (frame->inlined)
		buffer_puts(out, " (inlined)");
	if (frame->file)
		buffer_printf(out, "  %s:%" PRIu32, base_name(frame->file), frame->line);
}

void format_frame_line(struct buffer *out, const struct frame *frame)
{
	frame_describe(out, frame);
	append_source(out, frame);
	if (frame->symbol && frame->object)
		buffer_printf(out, "  %s", base_name(frame->object));
}

void fit_frame_line(struct buffer *out, const struct frame *frame, size_t width)
{
	scoped_buffer struct buffer name = { 0 };
	scoped_buffer struct buffer source = { 0 };

	format_frame_line(&name, frame);
	if (text_width(buffer_text(&name)) <= width) {
		buffer_puts(out, buffer_text(&name));
		return;
	}
	buffer_truncate(&name, 0);
	frame_name(&name, frame);
	append_source(&source, frame);
	if (name_essential_width(buffer_text(&name)) + text_width(buffer_text(&source)) > width)
		buffer_truncate(&source, 0);
	name_shorten(out, buffer_text(&name), width - text_width(buffer_text(&source)));
	buffer_puts(out, buffer_text(&source));
}

void format_hot_line(struct buffer *out, const struct row *row, const struct hot_line *line,
		     size_t width)
{
	const struct frame *frame = line->frame;
	scoped_buffer struct buffer name = { 0 };

	buffer_printf(out, "%5.1f%%  ",
		      100 * (double)line->total_ns / (double)MAX(row_total_ns(row), 1));
	if (frame->file)
		buffer_printf(out, "%s:%" PRIu32 "  ", base_name(frame->file), frame->line);
	if (!frame->file && hot_lines_have_offsets(row->fields))
		frame_describe(&name, frame);
	else
		frame_name_function(&name, frame);
	append_function(out, buffer_text(&name), width);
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

void format_direct_columns(struct buffer *out, const struct view *view, const struct direct *direct,
			   size_t width)
{
	struct row row = direct_as_row(view_entry_type(view), direct);
	scoped_buffer struct buffer cell = { 0 };
	const char *gap = "";

	for (const struct column *const *each = view->direct_columns; each && *each; each++) {
		size_t size_before = out->size;

		column_format(*each, &row, &cell);
		buffer_puts(out, gap);
		if ((*each)->unit != UNIT_TEXT)
			buffer_printf(out, "%s ", (*each)->name);
		if ((*each)->content == CONTENT_FUNCTION) {
			append_function(out, buffer_text(&cell), width);
		} else {
			buffer_puts(out, buffer_text(&cell));
			/* Any but the first is whole or absent. */
			if (*gap && text_width(buffer_text(out)) > width) {
				buffer_truncate(out, size_before);
				return;
			}
		}
		gap = "  ";
	}
}
