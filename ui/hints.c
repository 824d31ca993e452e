/* Chooses the hints for the page, and draws them as htop does. */
#include "ui/hints.h"

#include <curses.h>

#include "ui/actions.h"
#include "ui/bindings.h"
#include "ui/slider.h"

#define RANKS 6
#define PROMPT_WIDTH 42

typedef VECTOR(struct hint) hint_list;

static int hint_width(const struct hint *hint)
{
	return (int)(strlen(hint->keys) + strlen(" ") + strlen(hint->meaning) + strlen("  "));
}

void hints_draw(struct ui *ui, struct pen *pen, const struct hint *hints)
{
	int room = pen_room(pen) + 1; /* the last needs no gap */
	uint64_t chosen = 0;

	for (int rank = 0; rank < RANKS; rank++) {
		for (size_t i = 0; hints[i].keys; i++) {
			if (hints[i].rank != rank || hint_width(&hints[i]) > room)
				continue;
			chosen |= UINT64_C(1) << i;
			room -= hint_width(&hints[i]);
		}
	}
	for (size_t i = 0; hints[i].keys; i++) {
		struct pen start = *pen;

		if (!(chosen >> i & 1))
			continue;
		pen_write(pen, STYLE_STRONG, hints[i].keys);
		pen_printf(pen, STYLE_HINT, " %s ", hints[i].meaning);
		if (hints[i].key)
			ui_add_zone(ui, start, pen, ZONE_KEY, (uint64_t)hints[i].key);
		pen_write(pen, STYLE_PLAIN, " ");
	}
}

static void add(hint_list *hints, int rank, const char *keys, const char *meaning, int key)
{
	vector_push(hints,
		    (struct hint){ .keys = keys, .meaning = meaning, .key = key, .rank = rank });
}

static void add_for_prompt(hint_list *hints, const struct ui *ui)
{
	if (ui->prompt == PROMPT_FILTER || ui->prompt == PROMPT_SEARCH) {
		add(hints, 0, "Enter", "Keep", '\r');
		add(hints, 0, "Esc", "Clear", KEY_ESCAPE);
	} else {
		add(hints, 0, "Enter", ui->prompt == PROMPT_FILE ? "Write" : "Set", '\r');
		add(hints, 0, "Esc", "Cancel", KEY_ESCAPE);
	}
	if (ui->prompt == PROMPT_SEARCH)
		add(hints, 1, "F3", "Next", 0);
	if (ui->prompt == PROMPT_FILTER) {
		add(hints, 1, "a,b", "Either", 0);
		add(hints, 1, "!a", "Without", 0);
	}
}

static void add_for_time(hint_list *hints, const struct ui *ui)
{
	if (!ui->line->input && !ui->ended)
		add(hints, ui->is_paused ? 0 : 3, "Space", ui->is_paused ? "Resume" : "Pause", ' ');
	if (ui->dataset->store)
		add(hints, 1, "z", "Zoom", 'z');
	if (ui->dataset->findings.list.count)
		add(hints, ui->dataset->store ? 1 : 3, "( )", "Stalls", '(');
	add(hints, 3, "[ ]", "Time", '[');
	add(hints, 4, "w", "Window", 'w');
	add(hints, 5, "{ }", "Peak", '{');
}

static void add_for_table(hint_list *hints, struct ui *ui)
{
	const struct view *view = ui->view;
	const struct finding *finding = ui_selected_finding(ui);

	add(hints, 3, "F2", ui->form == FORM_FULL ? "Fewer" : "Columns", KEY_F(2));
	add(hints, 4, "F3", ui->search.text.size ? "Next" : "Search", KEY_F(3));
	add(hints, 1, "F4", "Filter", KEY_F(4));
	add(hints, view->has_stacks ? 1 : 4, "F5", "Flames", KEY_F(5));
	add(hints, 2, "F6", "Sort", KEY_F(6));
	if (view_has_threshold(view))
		add(hints, 4, "F7 F8", "Threshold", KEY_F(8));
	add(hints, 4, "F9", "Save", KEY_F(9));
	if (finding)
		add(hints, 1, "Enter", "Explain", '\r');
	else if (ui->table.rows.count)
		add(hints, 1, "Enter", "Open", '\r');
	if (view->shows_findings)
		add(hints, 1, "Tab", "View", '\t');
	if (finding && finding->culprit_pid && !ui->line->input && !ui->ended &&
	    !target_is_machine(&ui->dataset->ctx->target))
		add(hints, 2, "F", "Follow", 'F');
	if (view_has_heat_map(view))
		add(hints, 1, "m", "Heat map", 'm');
	if (view->groupings[1].name)
		add(hints, 2, "g", "Group", 'g');
	if (view->is_profile)
		add(hints, 5, "L", "Latency", 'L');
	add_for_time(hints, ui);
}

static void add_for_flames(hint_list *hints, const struct ui *ui)
{
	add(hints, 1, "F3", ui->search.text.size ? "Next" : "Search", KEY_F(3));
	add(hints, 3, "F4", "Filter", KEY_F(4));
	add(hints, 3, "F5", "Table", KEY_F(5));
	add(hints, 4, "F9", "Save", KEY_F(9));
	add(hints, 1, "Enter", "Zoom", '\r');
	add(hints, 2, "r", "Invert", 'r');
	add(hints, 2, "g", "Group", 'g');
	add_for_time(hints, ui);
}

static void add_for_page(hint_list *hints, struct ui *ui)
{
	if (!ui->shows_help)
		add(hints, 0, "F1", "Help", KEY_F(1));
	if (ui->shows_help || ui->page == PAGE_ROW || ui->page == PAGE_FINDING)
		add(hints, 1, "Up Down", "Scroll", 0);
	if (ui->shows_help)
		add(hints, 1, "< >", "Column", '>');
	else if (ui->page == PAGE_FINDING)
		add(hints, 1, "Enter", "Evidence", '\r');
	else if (ui->page == PAGE_FLAME)
		add_for_flames(hints, ui);
	else if (ui->page == PAGE_TABLE)
		add_for_table(hints, ui);
	else
		add_for_time(hints, ui);
	if (ui->page == PAGE_TABLE && !ui->shows_help &&
	    (ui->filter.text.size || ui->search.text.size))
		add(hints, 0, "Esc", "Clear", KEY_ESCAPE);
	else if (ui->jumps.count || ui->page != PAGE_TABLE || ui->shows_help)
		add(hints, 0, "Esc", "Back", KEY_ESCAPE);
	add(hints, 0, "F10", "Quit", KEY_F(10));
}

void hints_draw_footer(struct ui *ui, struct pen pen)
{
	hint_list hints = { 0 };

	if (ui->notice.size) {
		pen_write(&pen, ui->notice_kind == NOTICE_GOOD ? STYLE_STRONG : STYLE_WARNING,
			  buffer_text(&ui->notice));
		return;
	}
	if (ui->prompt == PROMPT_SEARCH || ui->prompt == PROMPT_FILE) {
		bool is_search = ui->prompt == PROMPT_SEARCH;

		pen_write(&pen, STYLE_PLAIN, is_search ? "search " : "save as ");
		editor_draw(is_search ? &ui->search : &ui->typed, &pen, PROMPT_WIDTH, true);
		pen_write(&pen, STYLE_PLAIN, "  ");
	}
	if (ui->prompt == PROMPT_NONE)
		add_for_page(&hints, ui);
	else
		add_for_prompt(&hints, ui);
	vector_push(&hints, (struct hint){ 0 });
	hints_draw(ui, &pen, hints.items);
	vector_free(&hints);
	if (ui->prompt == PROMPT_THRESHOLD)
		pen_write(&pen, STYLE_FAINT,
			  slider_hint(dataset_threshold(ui->dataset, ui->view).unit));
}
