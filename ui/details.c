/* The pane below the table, and the page of one row. */
#include "ui/details.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "report/describe.h"
#include "report/details.h"
#include "symbols/callers.h"
#include "ui/charts.h"
#include "ui/findings.h"
#include "ui/help.h"
#include "ui/list.h"
#include "ui/timeline.h"

#define PAGE_DIRECT_LIMIT 1000
#define FRAME_INDENT 4
#define LOW_PANE_LINES 5
#define TITLE_MARGIN 4 /* the rule before a title, and the blanks around it */

/* A pane shortens a frame to one line. A page wraps it, so that the whole name is somewhere. */
static void add_frame(line_list *lines, const struct frame *frame, int width, bool is_page)
{
	scoped_buffer struct buffer text = { 0 };

	if (is_page)
		format_frame_line(&text, frame);
	else
		fit_frame_line(&text, frame, (size_t)MAX(width, 0));
	lines_add_wrapped(lines, frame->kernel ? STYLE_ACCENT : STYLE_PLAIN, buffer_text(&text),
			  is_page ? width : INT32_MAX, FRAME_INDENT);
}

/* If the stack does not fit, the kernel's and libc's frames give way to the program's own. */
static void add_frames(line_list *lines, const struct stack *stack, size_t room, int width)
{
	const struct frame *own = stack_application_frame(stack);
	size_t first_own = 0;

	while (own && stack->frames[first_own] != own)
		first_own++;

	size_t shown = first_own, outer = stack->count - first_own;

	if (stack->count > room)
		shown = MIN(first_own, MAX(room - MIN(room, outer + 1), room / 4));
	if (shown + 1 == first_own && shown)
		shown = first_own;
	for (size_t i = 0; i < stack->count; i++) {
		if (i < shown || i >= first_own)
			add_frame(lines, stack->frames[i], width, room == SIZE_MAX);
		else if (i == shown && shown)
			lines_add(lines, STYLE_FAINT, "(%zu more frames)", first_own - shown);
	}
	if (stack->truncated)
		lines_add(lines, STYLE_FAINT, "[truncated]");
}

static void add_stack(line_list *lines, const struct row *row, size_t room, int width)
{
	if (row->heaviest.stack)
		add_frames(lines, row->heaviest.stack, room, width);
	else
		lines_add(lines, STYLE_FAINT, "%s", missing_stack_label(row));
}

static void add_culprit(line_list *lines, const struct culprit *culprit, size_t room, int width)
{
	if (culprit->stack)
		add_frames(lines, culprit->stack, room, width);
	else
		lines_add(lines, STYLE_FAINT, "[no stack]");
}

static void add_culprits_run(line_list *lines, const struct row *row, int width)
{
	if (!row->culprit_ran_in)
		return;

	scoped_free char *text = must_asprintf("It ran meanwhile in %s", row->culprit_ran_in);

	lines_add_wrapped(lines, STYLE_STRONG, text, width, 2);
}

static void add_hot_lines(line_list *lines, const struct row *row, int width)
{
	scoped_buffer struct buffer text = { 0 };

	vector_for_each(line, &row->hot_lines) {
		buffer_truncate(&text, 0);
		format_hot_line(&text, row, line, (size_t)MAX(width, 0));
		lines_add(lines, line->frame->kernel ? STYLE_ACCENT : STYLE_PLAIN, "%s",
			  buffer_text(&text));
	}
}

static void add_metrics(line_list *lines, const struct view *view, const struct row *row,
			const placement_list *omitted)
{
	scoped_buffer struct buffer cell = { 0 };

	for (const struct column *const *column = view->columns; *column; column++) {
		if ((*column)->unit == UNIT_FLAG || (*column)->tone_of ||
		    layout_has(omitted, *column))
			continue;
		column_format(*column, row, &cell);
		if (strcmp(buffer_text(&cell), "-") != 0)
			lines_add(lines, STYLE_PLAIN, "%-16s %s", column_label(*column),
				  buffer_text(&cell));
	}
}

static void add_other_metrics(line_list *lines, const struct ui *ui, const struct row *row)
{
	placement_list layout = { 0 };

	list_layout(ui, &layout);
	add_metrics(lines, ui->view, row, &layout);
	vector_free(&layout);
}

static bool belongs_to(const struct view *view, const struct direct *direct, const struct row *row)
{
	if (!row)
		return false;

	struct row_key key = row_key_of(view_entry_type(view), &direct->key, row->fields);

	return !memcmp(&key, &row->key, sizeof(key));
}

static void add_direct(line_list *lines, const struct ui *ui, const struct direct *direct,
		       enum style style, bool with_start, int width)
{
	uint64_t age_ns =
		ui->window.end_ns - MIN(ui->window.end_ns, direct->start_ns + direct->duration_ns);
	scoped_buffer struct buffer text = { 0 };

	if (with_start)
		buffer_printf(&text, "%s ", format_timestamp(direct->start_ns).text);
	if (direct->open)
		buffer_puts(&text, "  now");
	else if (age_ns <= ZERO_AGE_NS)
		buffer_puts(&text, " 0.0s");
	else
		buffer_printf(&text, "%4.1fs", -(double)age_ns / NS_PER_SECOND);

	scoped_free char *duration = must_asprintf("%s%s", direct->began_before_tracing ? ">" : "",
						   format_duration(direct->duration_ns).text);

	buffer_printf(&text, " %8s  ", duration);
	format_direct_columns(&text, ui->view, direct, (size_t)MAX(width, 0));
	lines_add(lines, style, "%s", buffer_text(&text));
}

/* Open waits come last: a machine has many idle threads, which must not hide what has happened. */
static int pass_of(const struct view *view, const struct direct *direct, const struct row *row)
{
	if (belongs_to(view, direct, row))
		return 0;
	return direct->open ? 2 : 1;
}

/* Newest first: those of the row, and then, unless `only_own`, the others. */
static void add_directs(line_list *lines, const struct ui *ui, const struct row *row, size_t room,
			bool only_own, int width)
{
	const direct_list *directs = &ui->table.directs;

	for (int pass = 0; pass < (only_own ? 1 : 3); pass++) {
		for (size_t i = directs->count; i-- && room;) {
			const struct direct *direct = &directs->items[i];

			if (pass_of(ui->view, direct, row) != pass)
				continue;
			add_direct(lines, ui, direct, pass || only_own ? STYLE_PLAIN : STYLE_STRONG,
				   only_own, width);
			room--;
		}
	}
}

static void draw_titled(struct area area, const char *title, line_list *lines)
{
	area = draw_title(area, title, (int)lines->count >= area.height ? "(Enter: all)" : NULL);
	lines_draw(lines, area, 0);
	lines_free(lines);
}

static void add_details(line_list *lines, const struct details *details, struct area area)
{
	vector_for_each(detail, &details->lines) {
		enum style style = style_of_tone(detail->tone);

		switch (detail->form) {
		case DETAIL_VERBATIM:
			lines_add(lines, style, "%s", detail->text);
			break;
		case DETAIL_WRAPPED:
			lines_add_wrapped(lines, style, detail->text, area.width, 0);
			break;
		case DETAIL_HANGING:
			lines_add_wrapped(lines, style, detail->text, area.width, 2);
			break;
		case DETAIL_HEADING:
			lines_add_heading(lines, detail->text);
			break;
		}
	}
}

static void draw_own_details(const struct view *view, const struct row *row, struct area area)
{
	struct details details = { .place = DETAILS_IN_PANE };
	line_list lines = { 0 };

	view->details(row, &details);
	add_details(&lines, &details, area);
	draw_titled(area, buffer_text(&details.title), &lines);
	details_free(&details);
}

/* A heading that is too long for the title has its last clause on the line below. */
static void draw_culprit(const struct view *view, const struct row *row, struct area area)
{
	const struct culprit *culprit = &row->heaviest.culprit;
	scoped_buffer struct buffer heading = { 0 };
	const char *clause = format_culprit_heading(&heading, view, culprit);
	line_list lines = { 0 };

	/* In a low pane it gets one line, so that some of the culprit's stack still shows. */
	if (row->culprit_ran_in && area.height <= LOW_PANE_LINES)
		lines_add(&lines, STYLE_STRONG, "ran in %s", row->culprit_ran_in);
	else
		add_culprits_run(&lines, row, area.width);
	if (clause) {
		size_t width = heading.size + strlen(", ") + strlen(clause) + TITLE_MARGIN;

		if (lines.count || ((int)width > area.width && area.height > 2))
			lines_add(&lines, STYLE_FAINT, "%s", clause);
		else
			buffer_printf(&heading, ", %s", clause);
	}
	add_culprit(&lines, culprit, (size_t)MAX(area.height - 1 - (int)lines.count, 1),
		    area.width);
	draw_titled(area, buffer_text(&heading), &lines);
}

static void draw_profile_details(const struct view *view, const struct row *row, struct area area)
{
	line_list lines = { 0 };

	if (row && (row->fields & BY_KIND) && row->heaviest.culprit.context == CONTEXT_TASK) {
		draw_culprit(view, row, area);
		return;
	}
	if (row)
		add_hot_lines(&lines, row, area.width);
	draw_titled(area, "hot lines", &lines);
}

void details_draw_pane(struct ui *ui, struct area area)
{
	const struct row *row = ui_selected_row(ui);
	const struct table *table = &ui->table;
	size_t room = (size_t)MAX(area.height - 1, 0);
	struct area left, right;
	line_list lines = { 0 };

	if (!room)
		return;
	if (ui->view->details) {
		draw_own_details(ui->view, row, area);
		return;
	}
	area_split(area, &left, &right);
	if (row && ui->view->has_stacks)
		add_stack(&lines, row, room, left.width);
	else if (row)
		add_other_metrics(&lines, ui, row);
	draw_titled(left, ui->view->has_stacks ? "stack" : "more figures", &lines);

	if (ui->view->is_profile) {
		draw_profile_details(ui->view, row, right);
		return;
	}

	scoped_buffer struct buffer title = { 0 };

	/* The culprit comes first, with half of the room if there are direct events too. */
	if (row && right.height >= 4 && row->heaviest.culprit.context) {
		struct area upper = right;

		upper.height = table->directs.count ? right.height / 2 + 1 : right.height - 2;
		draw_culprit(ui->view, row, upper);
		right.top += upper.height;
		right.height -= upper.height;
	}
	if (!view_has_threshold(ui->view))
		return;
	buffer_printf(&title, "long %s: %zu", ui->view->words.events, table->directs.count);
	if (table->losses.direct_dropped)
		buffer_printf(&title, ", %" PRIu64 " dropped", table->losses.direct_dropped);
	add_directs(&lines, ui, row, room, false, right.width);
	if (!lines.count)
		lines_add(&lines, STYLE_FAINT, "None of %s or more",
			  format_round_duration(ui_data(ui)->threshold_ns).text);
	draw_titled(right, buffer_text(&title), &lines);
}

static void add_culprit_section(line_list *lines, const struct view *view, const struct row *row,
				int width)
{
	scoped_buffer struct buffer heading = { 0 };

	if (!row->heaviest.culprit.context)
		return;
	format_whole_culprit_heading(&heading, view, &row->heaviest.culprit);
	lines_add_heading(lines, buffer_text(&heading));
	add_culprit(lines, &row->heaviest.culprit, SIZE_MAX, width);
	add_culprits_run(lines, row, width);
}

static void add_row_page(line_list *lines, struct ui *ui, int width)
{
	const struct row *row = ui_selected_row(ui);

	if (!row) {
		lines_add(lines, STYLE_FAINT, "This row has left the window.");
		return;
	}
	if (ui->view->details) {
		struct details details = { .place = DETAILS_ON_PAGE };

		ui->view->details(row, &details);
		add_details(lines, &details, (struct area){ .height = INT32_MAX, .width = width });
		details_free(&details);
	}
	if (row->hot_lines.count) {
		lines_add_heading(lines, "Hot lines");
		add_hot_lines(lines, row, width);
	}
	if (ui->view->has_stacks) {
		lines_add_heading(lines, "Stack");
		add_stack(lines, row, SIZE_MAX, width);
		add_culprit_section(lines, ui->view, row, width);
	}
	lines_add_heading(lines, "Figures");
	add_metrics(lines, ui->view, row, &(placement_list){ 0 });
	if (!ui->view->direct_columns)
		return;
	lines_add_heading(lines, "Durations");
	charts_add_histogram(lines, ui, row, width);

	scoped_free char *heading = must_asprintf("Long %s", ui->view->words.events);

	lines_add_heading(lines, heading);

	size_t before = lines->count;

	add_directs(lines, ui, row, PAGE_DIRECT_LIMIT, true, width);
	if (lines->count == before)
		lines_add(lines, STYLE_FAINT, "None");
}

void details_draw_page(struct ui *ui, struct area area)
{
	size_t height = (size_t)MAX(area.height, 1);
	line_list lines = { 0 };

	if (ui->shows_help)
		help_add_page(&lines, ui, area.width);
	else if (ui->page == PAGE_FINDING)
		findings_add_page(&lines, ui, area.width);
	else
		add_row_page(&lines, ui, area.width);
	ui->page_height = (int)height;
	ui->page_scroll = MIN(ui->page_scroll, lines.count - MIN(lines.count, height));
	lines_draw(&lines, area, ui->page_scroll);
	lines_free(&lines);
}
