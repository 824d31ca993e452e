/* The findings above a table, and the jumps to their evidence. */
#include "ui/findings.h"

#include <inttypes.h>

#include "session/follow.h"

#define LINES_PER_FINDING 6
#define ROOM_FOR_GAP 11 /* between the findings and the table */
#define TIMES_LISTED 12

static void wrap(line_list *lines, const struct finding *finding, bool is_selected, int width)
{
	scoped_free char *text = must_asprintf("%s %s", draw_symbol("•", "*"), finding->text);
	size_t limit = lines->count + LINES_PER_FINDING;
	enum style style = finding->kind == FINDING_DEADLOCK ? STYLE_WARNING : STYLE_PLAIN;

	lines_add_wrapped(lines, is_selected ? STYLE_SELECTED : style, text, width, 2);
	if (lines->count <= limit)
		return;
	lines_truncate(lines, limit - 1);
	lines_add(lines, is_selected ? STYLE_SELECTED : STYLE_FAINT, "  (Enter shows the rest)");
}

/* Lines of whole findings, from `first` on. Returns the index after the last that has room. */
static size_t wrap_from(line_list *lines, struct ui *ui, size_t first, struct area area)
{
	size_t count = ui->findings.list.count, index = first;

	for (; index < count; index++) {
		const struct finding *finding = &ui->findings.list.items[index];
		size_t before = lines->count;
		bool needs_remark = first || index + 1 < count;

		wrap(lines, finding, ui_selected_finding(ui) == finding, area.width);
		if (index > first && (int)lines->count + needs_remark > area.height) {
			lines_truncate(lines, before);
			break;
		}
		for (size_t line = before; line < lines->count; line++) {
			struct pen start = pen_at(area, (int)line);

			ui_add_zone(ui, start, &(struct pen){ .x = start.end }, ZONE_FINDING,
				    index);
		}
	}
	return index;
}

int findings_draw(struct ui *ui, struct area area)
{
	const struct finding *selected = ui_selected_finding(ui);
	size_t count = ui->findings.list.count, first = 0;
	line_list lines = { 0 };

	area.height = area.height * 3 / 5;
	if (ui->findings.verdict && ui->table.window.start_ns < ui->table.window.end_ns)
		lines_add_wrapped(&lines, count ? STYLE_WARNING : STYLE_STRONG,
				  ui->findings.verdict, area.width, 0);

	size_t verdict_lines = lines.count, zones = ui->zones.count;
	size_t end = wrap_from(&lines, ui, first, area);

	/* The verdict stays, and the findings scroll below it. */
	while (selected && selected >= ui->findings.list.items + end) {
		lines_truncate(&lines, verdict_lines);
		ui->zones.count = zones;
		end = wrap_from(&lines, ui, ++first, area);
	}
	if (end - first < count)
		lines_add(&lines, STYLE_FAINT,
			  "  (%zu more finding%s: Up and Down go through them)",
			  count - (end - first), count - (end - first) == 1 ? "" : "s");
	if (lines.count && area.height >= ROOM_FOR_GAP)
		lines_add(&lines, STYLE_PLAIN, "%s", "");
	area.height = MIN((int)lines.count, area.height);
	lines_draw(&lines, area, 0);
	lines_free(&lines);
	return area.height;
}

void findings_draw_pane(struct ui *ui, struct area area)
{
	const struct finding *finding = ui_selected_finding(ui);
	const char *arrow = draw_symbol("→", ">");
	scoped_buffer struct buffer text = { 0 };
	line_list lines = { 0 };

	area = draw_title(area, "finding", "(Enter: all)");
	if (finding->advice) {
		buffer_printf(&text, "Try: %s", finding->advice);
		lines_add_wrapped(&lines, STYLE_STRONG, text.bytes, area.width, 2);
		buffer_truncate(&text, 0);
	}

	bool has_line_for_each = (int)(lines.count + finding->path.count) <= area.height;

	vector_for_each(hop, &finding->path) {
		bool is_first = hop == finding->path.items;

		if (has_line_for_each)
			lines_add(&lines, STYLE_PLAIN, "%s %s: %s", is_first ? " " : arrow,
				  hop->name, hop->evidence);
		else
			buffer_printf(&text, "%s %s ", is_first ? "Path:" : arrow, hop->name);
	}
	if (text.size)
		lines_add_wrapped(&lines, STYLE_PLAIN, text.bytes, area.width, 2);
	lines_draw(&lines, area, 0);
	lines_free(&lines);
}

static void add_hop(line_list *lines, const struct hop *hop, bool is_first, int width)
{
	scoped_buffer struct buffer name = { 0 };
	scoped_free char *evidence = must_asprintf("    %s", hop->evidence);

	buffer_printf(&name, "%s %s", is_first ? " " : draw_symbol("→", ">"), hop->name);
	if (hop->pid && !strstr(hop->name, "(tid "))
		buffer_printf(&name, " (pid %" PRIu32 ")", hop->pid);
	lines_add_wrapped(lines, STYLE_STRONG, name.bytes, width, 2);
	lines_add_wrapped(lines, STYLE_PLAIN, evidence, width, 4);
}

static void add_times(line_list *lines, const struct finding *finding, int width)
{
	const occurrence_list *all = &finding->occurrences;
	scoped_buffer struct buffer text = { 0 };

	for (size_t i = all->count - MIN(all->count, TIMES_LISTED); i < all->count; i++) {
		buffer_printf(&text, "%s%s", text.size ? ", " : "",
			      format_time_of_day(all->items[i].wall_ns).text);
		if (finding->is_stall)
			buffer_printf(&text, " (%s)",
				      format_duration(all->items[i].length_ns).text);
	}
	lines_add_heading(lines, all->count > TIMES_LISTED ? "The last times" : "Times");
	lines_add_wrapped(lines, STYLE_PLAIN, buffer_text(&text), width, 0);
}

void findings_add_page(line_list *lines, struct ui *ui, int width)
{
	const struct finding *finding = ui_selected_finding(ui);

	if (!finding) {
		lines_add(lines, STYLE_FAINT, "This finding has left the window.");
		return;
	}
	lines_add_wrapped(lines, STYLE_PLAIN, finding->text, width, 0);
	if (finding->advice) {
		lines_add_heading(lines, "Try");
		lines_add_wrapped(lines, STYLE_PLAIN, finding->advice, width, 0);
	}
	if (finding->occurrences.count > 1)
		add_times(lines, finding, width);
	lines_add_heading(lines, "Path");
	vector_for_each(hop, &finding->path)
		add_hop(lines, hop, hop == finding->path.items, width);
	lines_add(lines, STYLE_FAINT, "Enter goes to its row in the %s view.", finding->view->name);
}

/* The view that is shown may have no findings, so they are sought anew. */
void findings_follow(struct ui *ui)
{
	scoped_buffer struct buffer added = { 0 };
	struct findings findings = { 0 };

	query_findings(ui->dataset, ui->display, ui->window, &findings);
	follow_culprits(ui->dataset, &findings, &added);
	findings_free(&findings);
	if (added.size)
		ui_notify(ui, NOTICE_GOOD, "Following %s", added.bytes);
	else
		ui_notify(ui, NOTICE_WARNING, "No finding has a culprit outside the target");
}

/* The view's own grouping, selection and cursor come back with Esc. */
static struct view_settings *leave_for(struct ui *ui, const struct view *view, const char *grouping)
{
	struct view_settings *settings = display_settings(ui->display, view);

	vector_push(&ui->jumps, (struct jump){ .from = ui->view,
					       .to = view,
					       .grouping = settings->grouping,
					       .pid = settings->selection.pid,
					       .tid = settings->selection.tid,
					       .cursor = ui->cursors[view_index(view)] });
	settings->grouping = view_grouping(view, grouping);
	ui->view = view;
	*ui_cursor(ui) = (struct cursor_state){ 0 };
	ui->table_is_stale = true;
	return settings;
}

static void jump_to_evidence(struct ui *ui, const struct finding *finding)
{
	const struct view_settings *settings = leave_for(ui, finding->view, finding->grouping);
	struct row_key key = row_key_of(view_entry_type(finding->view), &finding->key,
					settings->grouping->fields);

	*ui_cursor(ui) = (struct cursor_state){ .follows = true, .is_in_table = true, .key = key };
}

static void drill_down(struct ui *ui, struct drill_down to)
{
	if (!to.view)
		return;

	struct selection *selection = &leave_for(ui, to.view, to.grouping)->selection;

	if (to.pid)
		selection->pid = to.pid;
	if (to.tid)
		selection->tid = to.tid;
	ui_cursor(ui)->is_in_table = true;
}

void findings_jump(struct ui *ui)
{
	const struct finding *finding = ui_selected_finding(ui);
	const struct row *row = ui_selected_row(ui);

	if (finding)
		jump_to_evidence(ui, finding);
	else if (row && ui->view->drill_down && ui->page == PAGE_TABLE)
		drill_down(ui, ui->view->drill_down(row));
}

bool findings_return(struct ui *ui)
{
	if (!ui->jumps.count)
		return false;

	const struct jump *jump = &ui->jumps.items[--ui->jumps.count];
	struct view_settings *settings = display_settings(ui->display, jump->to);

	settings->grouping = jump->grouping;
	settings->selection.pid = jump->pid;
	settings->selection.tid = jump->tid;
	ui->cursors[view_index(jump->to)] = jump->cursor;
	ui->view = jump->from;
	ui->table_is_stale = true;
	return true;
}
