/* Snapshots as text, with the full table of each view. */
#include <inttypes.h>

#include "base/units.h"
#include "export/brief.h"
#include "report/describe.h"
#include "report/details.h"

#define DEFAULT_ENTRIES 20
#define STACK_INDENT "        "

struct writer {
	FILE *out;
	const struct export_options *options;
	const struct view_snapshot *shown;
	uint64_t entries;
};

static void write_safely(FILE *out, const char *prefix, const char *text)
{
	scoped_buffer struct buffer safe = { 0 };

	text_append_safe(&safe, text);
	fprintf(out, "%s%s\n", prefix, buffer_text(&safe));
}

static void write_stack(const struct writer *writer, const struct stack *stack)
{
	scoped_buffer struct buffer line = { 0 };

	if (!stack || !writer->options->stacks)
		return;

	size_t count = limited(stack->count, writer->options->max_stack);

	for (size_t i = 0; i < count; i++) {
		buffer_truncate(&line, 0);
		format_frame_line(&line, stack->frames[i]);
		write_safely(writer->out, STACK_INDENT, buffer_text(&line));
	}
	if (count < stack->count)
		fprintf(writer->out, STACK_INDENT "[%zu more frames]\n", stack->count - count);
	else if (stack->truncated)
		fputs(STACK_INDENT "[truncated]\n", writer->out);
}

static void write_stacks(const struct writer *writer, const struct key *key)
{
	scoped_buffer struct buffer heading = { 0 };

	write_stack(writer, key->stack);
	if (!writer->options->stacks || !key->culprit.stack)
		return;
	format_whole_culprit_heading(&heading, writer->shown->view, &key->culprit);
	write_safely(writer->out, "    ", buffer_text(&heading));
	write_stack(writer, key->culprit.stack);
}

static void write_explanation(const struct writer *writer, const struct row *row)
{
	scoped_buffer struct buffer text = { 0 };

	if (!writer->options->stacks)
		return;
	if (row->culprit_ran_in) {
		culprit_describe(&row->heaviest.culprit, &text);
		buffer_printf(&text, " ran meanwhile in %s", row->culprit_ran_in);
		write_safely(writer->out, "    ", buffer_text(&text));
	}
	if (row->hot_lines.count)
		fputs("    hot lines\n", writer->out);
	vector_for_each(line, &row->hot_lines) {
		buffer_truncate(&text, 0);
		format_hot_line(&text, row, line, SIZE_MAX);
		write_safely(writer->out, STACK_INDENT, buffer_text(&text));
	}
}

static void write_details(const struct writer *writer, const struct row *row)
{
	struct details details = { .place = writer->options->stacks ? DETAILS_IN_VERBOSE_TEXT
								    : DETAILS_IN_TEXT };

	writer->shown->view->details(row, &details);
	vector_for_each(line, &details.lines)
		write_safely(writer->out, STACK_INDENT, line->text);
	details_free(&details);
}

/* With no row, writes the titles. */
static void write_row(const struct writer *writer, const placement_list *layout,
		      const size_t *widths, const struct row *row)
{
	scoped_buffer struct buffer line = { 0 };
	scoped_buffer struct buffer cell = { 0 };

	for (size_t i = 0; i < layout->count; i++) {
		const struct column *column = layout->items[i].column;
		bool is_text = column->unit == UNIT_TEXT;

		if (row)
			column_format(column, row, &cell);

		const char *text = row ? buffer_text(&cell) : column->title;

		buffer_puts(&line, i ? "  " : "");
		if (is_text && i == layout->count - 1)
			text_append_safe(&line, text);
		else
			text_append_fitted(&line, text, widths[i],
					   is_text ? ALIGN_LEFT : ALIGN_RIGHT);
	}
	fprintf(writer->out, "%s\n", buffer_text(&line));
}

static void write_rows(const struct writer *writer)
{
	const struct table *table = &writer->shown->table;
	size_t count = limited(table->rows.count, writer->entries);
	scoped_buffer struct buffer cell = { 0 };
	placement_list layout = { 0 };

	view_layout(writer->shown->data, writer->shown->settings, FORM_FULL, &layout);

	scoped_free size_t *widths = must_zalloc(layout.count * sizeof(*widths));

	for (size_t i = 0; i < layout.count; i++) {
		widths[i] = text_width(layout.items[i].column->title);
		for (size_t row = 0; row < count; row++) {
			column_format(layout.items[i].column, table->rows.items[row], &cell);
			widths[i] = MAX(widths[i], text_width(buffer_text(&cell)));
		}
	}
	write_row(writer, &layout, widths, NULL);
	for (size_t row = 0; row < count; row++) {
		write_row(writer, &layout, widths, table->rows.items[row]);
		if (writer->shown->view->details)
			write_details(writer, table->rows.items[row]);
		else
			write_stacks(writer, &table->rows.items[row]->heaviest);
		write_explanation(writer, table->rows.items[row]);
	}
	if (count < table->rows.count)
		fprintf(writer->out, "(%zu more rows; --entries shows more)\n",
			table->rows.count - count);
	vector_free(&layout);
}

/* Waits that are still open sort last, and a machine has many, so the ended ones go first. */
static size_t write_some_directs(const struct writer *writer, bool open, size_t room)
{
	scoped_buffer struct buffer line = { 0 };
	size_t written = 0;

	vector_for_each(direct, &writer->shown->table.directs) {
		if (direct->open != open || written == room)
			continue;
		buffer_truncate(&line, 0);
		buffer_printf(&line, "%14s  %c%8s  %s", format_timestamp(direct->start_ns).text,
			      direct->began_before_tracing ? '>' : ' ',
			      format_duration(direct->duration_ns).text, open ? "open  " : "");
		format_direct_columns(&line, writer->shown->view, direct, SIZE_MAX);
		write_safely(writer->out, "", buffer_text(&line));
		write_stack(writer, stack_resolved(direct->key.stack));
		written++;
	}
	return written;
}

static void write_directs(const struct writer *writer)
{
	size_t count = writer->shown->table.directs.count;

	if (!count)
		return;
	fprintf(writer->out, "\nLong %s, of %s or more:\n", writer->shown->view->words.events,
		format_round_duration(writer->shown->data->threshold_ns).text);

	size_t written = write_some_directs(writer, false, writer->entries);

	written += write_some_directs(writer, true, writer->entries - written);
	if (written < count)
		fprintf(writer->out, "(%zu more long %s)\n", count - written,
			writer->shown->view->words.events);
}

static void write_view(const struct writer *writer, struct window window)
{
	const struct view *view = writer->shown->view;
	const struct table *table = &writer->shown->table;
	const struct losses *losses = &table->losses;
	scoped_buffer struct buffer summary = { 0 };

	if (writer->shown->unavailable) {
		fprintf(writer->out, "%s: unavailable\n", view->name);
		return;
	}
	view_summarise(writer->shown->data, table, &summary);
	fprintf(writer->out, "%s, over %s: %s\n", view->name,
		format_duration(window_length_ns(window)).text, buffer_text(&summary));
	if (writer->shown->is_by_latency)
		fputs("(weighted by latency)\n", writer->out);
	if (table->hidden_idle_ns)
		fprintf(writer->out, "(%s of idle time is hidden)\n",
			format_duration(table->hidden_idle_ns).text);
	if (table->rows.count)
		write_rows(writer);
	else if (view->words.no_rows)
		fprintf(writer->out, "%s\n", view->words.no_rows);
	if (table->rows.count && view->words.legend)
		fprintf(writer->out, "(%s)\n", view->words.legend);
	write_directs(writer);
	if (writer->options->summary && view->add_totals) {
		scoped_buffer struct buffer totals = { 0 };

		view->add_totals(table, &totals);
		fprintf(writer->out, "\n%s", buffer_text(&totals));
	}
	if (losses->lost || losses->unmatched || losses->direct_dropped)
		fprintf(writer->out,
			"\nEvents lost: %" PRIu64 "; unmatched: %" PRIu64
			"; long %s not listed: %" PRIu64 "\n",
			losses->lost, losses->unmatched, view->words.events,
			losses->direct_dropped);
}

static void write_findings(FILE *out, const struct findings *findings)
{
	write_safely(out, "", findings->verdict);
	if (findings->list.count)
		fputs("\nFindings:\n", out);
	vector_for_each(finding, &findings->list) {
		write_safely(out, "- ", finding->text);
		if (finding->advice)
			write_safely(out, "  Try: ", finding->advice);
	}
}

static void write_traced_share(FILE *out, const struct snapshot *snapshot)
{
	scoped_buffer struct buffer text = { 0 };

	if (snapshot->traced.percent == 100)
		return;
	traced_share_describe(snapshot->traced, &text);
	fprintf(out, "\n%s\n", text.bytes);
}

static void write_text(FILE *out, const struct snapshot *snapshot,
		       const struct export_options *options)
{
	struct writer writer = { .out = out,
				 .options = options,
				 .entries = options->entries ? options->entries : DEFAULT_ENTRIES };

	if (!snapshot->is_first)
		fputc('\n', out);
	if (options->brief_width) {
		brief_write(out, snapshot, options->brief_width);
		return;
	}
	if (snapshot->has_findings)
		write_findings(out, &snapshot->findings);
	for (size_t i = 0; i < snapshot->view_count; i++) {
		if (i || snapshot->has_findings)
			fputc('\n', out);
		writer.shown = &snapshot->views[i];
		write_view(&writer, snapshot->window);
	}
	write_traced_share(out, snapshot);
	if (snapshot->tells_time)
		fprintf(out, "\nThis is from %s to %s.\n",
			format_wall_time(snapshot->wall.since_ns, "%F %T").text,
			format_wall_time(snapshot->wall.until_ns, "%F %T %Z").text);
}

const struct format text_format = { .name = "text",
				    .extension = ".txt",
				    .write = write_text,
				    .shows_losses = true,
				    .shows_findings = true };
