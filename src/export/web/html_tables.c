/*
 * The tables of a report. Each row is a <tbody>, which also holds the row's details, so that the
 * two are sorted together.
 */
#include "export/web/html.h"

#include <inttypes.h>

#include "report/describe.h"
#include "report/details.h"
#include "symbols/short_name.h"

#define FUNCTION_COLUMNS 90
#define DEFAULT_FRAMES 64
#define LONGEST_EVENTS 20

/* As in report.css. */
static const char *const tone_classes[] = {
	[TONE_PLAIN] = "plain",	    [TONE_FAINT] = "faint", [TONE_STRONG] = "strong",
	[TONE_ACCENT] = "accent",   [TONE_GOOD] = "good",   [TONE_CAUTION] = "caution",
	[TONE_WARNING] = "warning",
};

void html_write_title_cell(FILE *out, const char *title, const char *help, bool is_number)
{
	fprintf(out, "<th%s title=\"", is_number ? " class=\"number\"" : "");
	markup_write_text(out, help);
	fputs("\">", out);
	markup_write_text(out, title);
	fputs("</th>", out);
}

void html_write_number_cell(FILE *out, const char *text, uint64_t number)
{
	fprintf(out, "<td class=\"number\" data-value=\"%" PRIu64 "\">", number);
	markup_write_text(out, text);
	fputs("</td>", out);
}

void html_write_row_limit(FILE *out, size_t shown, size_t count)
{
	if (shown < count)
		markup_printf_element(out, "p", "note",
				      "These are the first %zu of %zu rows. --entries keeps more.",
				      shown, count);
}

static void write_picture(FILE *out, const struct column *column, const char *picture)
{
	fputs("<td class=\"picture\">", out);
	while (*picture) {
		size_t run = strspn(picture, (char[]){ *picture, 0 });

		markup_printf_element(out, "span", tone_classes[column->tone_of(*picture)], "%.*s",
				      (int)run, picture);
		picture += run;
	}
	fputs("</td>", out);
}

static void write_cell(FILE *out, const struct column *column, const struct row *row)
{
	scoped_buffer struct buffer scratch = { 0 };
	scoped_buffer struct buffer text = { 0 };
	struct value value = column_value(column, row, &scratch);

	/* The row's stack has a function's whole name. */
	if (column->content == CONTENT_FUNCTION && value.known)
		name_shorten(&text, value.text, FUNCTION_COLUMNS);
	else
		column_format(column, row, &text);
	if (!value.known)
		fprintf(out, "<td class=\"unknown%s\">-</td>",
			column->unit == UNIT_TEXT ? "" : " number");
	else if (column->tone_of)
		write_picture(out, column, buffer_text(&text));
	else if (column->unit != UNIT_TEXT)
		html_write_number_cell(out, buffer_text(&text), value.number);
	else
		markup_write_element(out, "td",
				     column->tone_of_row ? tone_classes[column->tone_of_row(row)]
							 : NULL,
				     buffer_text(&text));
}

static void write_line(FILE *out, const char *text)
{
	markup_write_text(out, text);
	fputc('\n', out);
}

static void write_stack(const struct html_report *report, const char *heading,
			const struct stack *stack)
{
	uint64_t limit = report->options->max_stack ? report->options->max_stack : DEFAULT_FRAMES;
	size_t count = stack ? limited(stack->count, limit) : 0;
	scoped_buffer struct buffer line = { 0 };
	FILE *out = report->out;

	fputs("<div>", out);
	markup_write_element(out, "h4", NULL, heading);
	fputs("<pre>", out);
	for (size_t i = 0; i < count; i++) {
		buffer_truncate(&line, 0);
		format_frame_line(&line, stack->frames[i]);
		markup_write_element(out, "span", stack->frames[i]->kernel ? "faint" : NULL,
				     buffer_text(&line));
		fputc('\n', out);
	}
	if (stack && count < stack->count)
		fprintf(out, "[%zu more frames]\n", stack->count - count);
	else if (stack && stack->truncated)
		fputs("[truncated]\n", out);
	fputs("</pre></div>", out);
}

static void write_stacks(const struct html_report *report, const struct view *view,
			 const struct row *row)
{
	const struct key *key = &row->heaviest;
	scoped_buffer struct buffer heading = { 0 };

	if (key->stack)
		write_stack(report, row->fields & BY_STACK ? "Stack" : "Heaviest stack",
			    key->stack);
	if (!key->culprit.stack && !row->culprit_ran_in)
		return;
	if (key->culprit.stack)
		format_whole_culprit_heading(&heading, view, &key->culprit);
	else
		format_culprit_heading(&heading, view, &key->culprit);
	if (row->culprit_ran_in)
		buffer_printf(&heading, " (it ran meanwhile in %s)", row->culprit_ran_in);
	write_stack(report, buffer_text(&heading), key->culprit.stack);
}

static void write_explanation(FILE *out, const struct view *view, const struct row *row)
{
	struct details details = { .place = DETAILS_IN_VERBOSE_TEXT };

	view->details(row, &details);
	fputs("<div><pre>", out);
	vector_for_each(line, &details.lines)
		write_line(out, line->text);
	fputs("</pre></div>", out);
	details_free(&details);
}

static void write_hot_lines(FILE *out, const struct row *row)
{
	scoped_buffer struct buffer text = { 0 };

	if (!row->hot_lines.count)
		return;
	fputs("<div><h4>Hot lines</h4><pre>", out);
	vector_for_each(line, &row->hot_lines) {
		buffer_truncate(&text, 0);
		format_hot_line(&text, row, line, SIZE_MAX);
		write_line(out, buffer_text(&text));
	}
	fputs("</pre></div>", out);
}

static void write_other_columns(FILE *out, const struct view *view, const placement_list *layout,
				const struct row *row)
{
	scoped_buffer struct buffer text = { 0 };

	fputs("<dl class=\"facts\">", out);
	for (const struct column *const *column = view->columns; *column; column++) {
		if (layout_has(layout, *column) || (*column)->unit == UNIT_FLAG ||
		    !column_value(*column, row, &text).known)
			continue;
		/* A view that explains its rows says that in its own words. */
		if (view->details && (*column)->unit == UNIT_TEXT)
			continue;
		column_format(*column, row, &text);
		fputs("<div>", out);
		markup_write_element(out, "dt", NULL, column_label(*column));
		markup_write_element(out, "dd", NULL, buffer_text(&text));
		fputs("</div>", out);
	}
	fputs("</dl>", out);
}

/* The style sheet shows a row's details while its <details> is open, so that needs no script. */
static void begin_row(FILE *out)
{
	fputs("<tbody><tr><td class=\"opener\"><details><summary aria-label=\"Details\"></summary>"
	      "</details></td>",
	      out);
}

static void write_row(const struct html_report *report, const struct view *view,
		      const placement_list *layout, const struct row *row)
{
	FILE *out = report->out;

	begin_row(out);
	vector_for_each(placed, layout)
		write_cell(out, placed->column, row);
	fprintf(out, "</tr>\n<tr class=\"details\"><td colspan=\"%zu\">", layout->count + 1);
	write_other_columns(out, view, layout, row);
	fputs("<div class=\"stacks\">", out);
	if (view->details)
		write_explanation(out, view, row);
	else
		write_stacks(report, view, row);
	write_hot_lines(out, row);
	fputs("</div></td></tr></tbody>\n", out);
}

static void write_column_title(FILE *out, const struct column *column)
{
	html_write_title_cell(out, column_label(column), column->help, column->unit != UNIT_TEXT);
}

static void write_rows(const struct html_report *report, const struct view_snapshot *shown)
{
	const struct table *table = &shown->table;
	uint64_t entries = report->options->entries;
	size_t count = limited(table->rows.count, entries ? entries : HTML_DEFAULT_ROWS);
	placement_list layout = { 0 };
	FILE *out = report->out;

	view_layout(shown->data, shown->settings,
		    report->snapshot->display->names_views ? FORM_FULL : FORM_BRIEF, &layout);
	fputs("<div class=\"scroller\"><table class=\"rows\">\n<thead><tr><td></td>", out);
	vector_for_each(placed, &layout)
		write_column_title(out, placed->column);
	fputs("</tr></thead>\n", out);
	for (size_t i = 0; i < count; i++)
		write_row(report, shown->view, &layout, table->rows.items[i]);
	fputs("</table></div>\n", out);
	html_write_row_limit(out, count, table->rows.count);
	if (shown->view->words.legend)
		markup_write_element(out, "p", "note legend", shown->view->words.legend);
	vector_free(&layout);
}

static void write_event(const struct html_report *report, const struct view *view,
			const struct direct *direct)
{
	struct row row = direct_as_row(view_entry_type(view), direct);
	bool is_longer = direct->open || direct->began_before_tracing;
	size_t columns = 3;
	FILE *out = report->out;

	begin_row(out);
	html_write_number_cell(out, snapshot_format_moment(report->snapshot, direct->start_ns).text,
			       direct->start_ns);
	html_write_number_cell(out,
			       short_text_printf("%s%s", is_longer ? ">" : "",
						 format_duration(direct->duration_ns).text)
				       .text,
			       direct->duration_ns);
	for (const struct column *const *column = view->direct_columns; *column;
	     column++, columns++)
		write_cell(out, *column, &row);
	fprintf(out, "</tr>\n<tr class=\"details\"><td colspan=\"%zu\"><div class=\"stacks\">",
		columns);
	write_stacks(report, view, &row);
	fputs("</div></td></tr></tbody>\n", out);
}

static void write_events(const struct html_report *report, const struct view_snapshot *shown)
{
	const struct view *view = shown->view;
	direct_list longest = { 0 }; /* it borrows their keys */
	FILE *out = report->out;

	vector_for_each(direct, &shown->table.directs)
		vector_push(&longest, *direct);
	directs_sort_longest_first(&longest);
	longest.count = MIN(longest.count, LONGEST_EVENTS);
	fprintf(out,
		"<details class=\"events\"><summary>The longest single %s: %zu of the %" PRIu64
		" that took %s or more</summary>\n<div "
		"class=\"scroller\"><table>\n<thead><tr><td></td>",
		view->words.events, longest.count,
		shown->table.directs.count + shown->table.losses.direct_dropped,
		format_round_duration(shown->data->threshold_ns).text);
	html_write_title_cell(out, "START", "When it began", true);
	html_write_title_cell(out, "LENGTH",
			      "How long it took; > if it began earlier or had not ended", true);
	for (const struct column *const *column = view->direct_columns; *column; column++)
		write_column_title(out, *column);
	fputs("</tr></thead>\n", out);
	vector_for_each(direct, &longest)
		write_event(report, view, direct);
	fputs("</table></div></details>\n", out);
	vector_free(&longest);
}

void html_write_tables(const struct html_report *report, const struct view_snapshot *shown)
{
	write_rows(report, shown);
	if (view_lists_events(shown->view) && shown->table.directs.count)
		write_events(report, shown);
}
