/* What each key does. */
#include "ui/actions.h"

#include <curses.h>

#include "dataset/sources.h"
#include "ui/findings.h"
#include "ui/flame.h"
#include "ui/list.h"
#include "ui/moments.h"
#include "ui/prompt.h"
#include "ui/saving.h"
#include "ui/slider.h"
#include "ui/timeline.h"

/* A view that runs only if it is named does not start when Tab merely passes by. */
static void show_view(struct ui *ui, const struct view *view, bool is_named)
{
	while (findings_return(ui))
		continue;
	ui->view = view;
	if (!ui->ended && (is_named || !view->runs_only_if_named) &&
	    sources_can_start_view(ui->dataset, view))
		ui->deferred.view_to_start = view;
	if (ui->page != PAGE_FLAME) {
		bool shows_help = ui->shows_help;

		ui_show_page(ui, PAGE_TABLE);
		ui->shows_help = shows_help;
	}
	ui->table_is_stale = true;
}

void action_choose_view(struct ui *ui, int key)
{
	size_t index = (size_t)(key - '1');

	if (index < view_count)
		show_view(ui, views[index], true);
}

void action_next_view(struct ui *ui, int key)
{
	size_t step = key == KEY_BTAB ? view_count - 1 : 1;

	show_view(ui, views[(view_index(ui->view) + step) % view_count], false);
}

/* The position is clamped at its far end when it is next used. */
static size_t moved(size_t position, int key, int page_height)
{
	size_t page = (size_t)MAX(page_height, 1);

	switch (key) {
	case KEY_UP:
	case 'k':
		return position - MIN(position, 1);
	case KEY_PPAGE:
		return position - MIN(position, page);
	case KEY_NPAGE:
		return position + page;
	case KEY_HOME:
		return 0;
	case KEY_END:
		return INT32_MAX;
	default:
		return position + 1;
	}
}

void action_move_selection(struct ui *ui, int key)
{
	if (ui->page != PAGE_TABLE || ui->shows_help) {
		ui->page_scroll = moved(ui->page_scroll, key, ui->page_height);
		return;
	}

	/* The findings come before the first row. */
	struct cursor_state *cursor = ui_cursor(ui);
	const struct finding *finding = ui_selected_finding(ui);
	size_t count = ui->findings.list.count;
	size_t position =
		moved(finding ? (size_t)(finding - ui->findings.list.items) : count + cursor->index,
		      key, ui->page_height);

	if (position < count)
		*cursor = (struct cursor_state){ .finding = position };
	else
		ui_select(ui, position - count);
}

static void open_finding(struct ui *ui, const struct finding *finding)
{
	ui_cursor(ui)->opened_finding = finding_identity(finding);
	ui_show_page(ui, PAGE_FINDING);
	if (finding->occurrences.count)
		moments_go_to(ui, finding_told_occurrence(finding));
}

void action_open_row(struct ui *ui, int key)
{
	(void)key;
	if (ui->page == PAGE_FINDING) {
		findings_jump(ui);
		ui_show_page(ui, PAGE_TABLE);
	} else if (ui_selected_finding(ui)) {
		open_finding(ui, ui_selected_finding(ui));
	} else if (ui->view->drill_down) {
		findings_jump(ui);
	} else if (ui->table.rows.count) {
		ui_select(ui, ui_cursor(ui)->index);
		ui_show_page(ui, PAGE_ROW);
	}
}

void action_follow(struct ui *ui, int key)
{
	(void)key;
	ui->deferred.follows = true;
}

void action_go_back(struct ui *ui, int key)
{
	(void)key;
	if (ui->shows_help)
		ui_show_page(ui, ui->page);
	else if (ui->page != PAGE_TABLE)
		ui_show_page(ui, PAGE_TABLE);
	else if (ui->filter.text.size)
		prompt_clear_filter(ui);
	else if (ui->search.text.size)
		editor_set(&ui->search, "");
	else if (!findings_return(ui))
		moments_zoom_out(ui);
}

void action_toggle_flame(struct ui *ui, int key)
{
	(void)key;
	ui_show_page(ui, ui->page == PAGE_FLAME ? PAGE_TABLE : PAGE_FLAME);
}

bool view_has_heat_map(const struct view *view)
{
	return view->cpu_time_ns;
}

/* From a view that has none, it goes to the next that has. */
void action_toggle_heat(struct ui *ui, int key)
{
	bool was_shown = ui->page == PAGE_HEAT;

	(void)key;
	for (size_t step = 0; step < view_count; step++) {
		const struct view *view = views[(view_index(ui->view) + step) % view_count];

		if (view_has_heat_map(view)) {
			show_view(ui, view, true);
			ui_show_page(ui, was_shown ? PAGE_TABLE : PAGE_HEAT);
			return;
		}
	}
}

void action_zoom_in(struct ui *ui, int key)
{
	(void)key;
	flame_zoom_in(ui);
}

void action_zoom_out(struct ui *ui, int key)
{
	if (flame_zoom_out(ui))
		return;
	if (ui->search.text.size)
		editor_set(&ui->search, "");
	else
		action_go_back(ui, key);
}

void action_invert(struct ui *ui, int key)
{
	(void)key;
	ui->flame = (struct flame_state){ .is_inverted = !ui->flame.is_inverted };
	ui->table_is_stale = true;
}

/* As in htop, F3 asks for a text, and once there is one goes to the next match. */
void action_search(struct ui *ui, int key)
{
	if (key == '/' || !ui->search.text.size)
		prompt_open(ui, PROMPT_SEARCH);
	else if (ui->page == PAGE_FLAME)
		flame_next_match(ui);
	else
		list_search(ui, ui_cursor(ui)->index + 1);
}

void action_change_sort_column(struct ui *ui, int key)
{
	const struct column *column = list_neighbour_column(ui, ui_sorting(ui).keys[0], key != '<');

	ui_sort_by(ui, column);
}

void action_toggle_columns(struct ui *ui, int key)
{
	(void)key;
	ui->form = ui->form == FORM_BRIEF ? FORM_FULL : FORM_BRIEF;
}

void action_reverse_sort(struct ui *ui, int key)
{
	(void)key;
	ui_settings(ui)->sorting.reversed ^= true;
	ui->order_is_stale = true;
}

static bool has_threshold_or_says_so(struct ui *ui)
{
	if (!view_has_threshold(ui->view))
		ui_notify(ui, NOTICE_WARNING, "The %s view has no threshold", ui->view->name);
	return view_has_threshold(ui->view);
}

void action_slide_threshold(struct ui *ui, int key)
{
	bool is_up = key != '-' && key != KEY_F(7);

	if (!has_threshold_or_says_so(ui))
		return;
	dataset_set_threshold(ui->dataset, ui->view,
			      slider_step(dataset_threshold(ui->dataset, ui->view), is_up));
	ui->table_is_stale = true;
}

void action_open_prompt(struct ui *ui, int key)
{
	if (key == 't' && !has_threshold_or_says_so(ui))
		return;
	if (ui->page == PAGE_ROW || ui->page == PAGE_FINDING)
		ui_show_page(ui, PAGE_TABLE);
	prompt_open(ui, key == 't' ? PROMPT_THRESHOLD : PROMPT_FILTER);
}

void action_export(struct ui *ui, int key)
{
	prompt_open(ui, key == 'e' ? PROMPT_NONE : PROMPT_FILE);
	saving_propose_name(ui);
	ui->deferred.exports = key == 'e';
}

void action_next_grouping(struct ui *ui, int key)
{
	struct view_settings *settings = ui_settings(ui);
	const struct grouping *next =
		settings->grouping[1].name ? settings->grouping + 1 : ui->view->groupings;

	(void)key;
	/* The next grouping may not have the key column that the rows were sorted by. */
	if (next != settings->grouping && ui_sorting(ui).keys[0]->is_key)
		settings->sorting = (struct sorting){ 0 };
	settings->grouping = next;
	*ui_cursor(ui) = (struct cursor_state){ 0 };
	ui_show_page(ui, ui->page == PAGE_FLAME ? PAGE_FLAME : PAGE_TABLE);
	ui->table_is_stale = true;
}

void action_toggle_idle(struct ui *ui, int key)
{
	(void)key;
	ui->display->hides_idle = !ui->display->hides_idle;
	ui->table_is_stale = true;
}

bool view_can_weigh_by_latency(const struct view *view)
{
	return view->is_profile;
}

void action_toggle_latency(struct ui *ui, int key)
{
	(void)key;
	if (!view_can_weigh_by_latency(ui->view))
		return;
	ui->display->weighs_by_latency = !ui->display->weighs_by_latency;
	ui->table_is_stale = true;
}

void action_toggle_pause(struct ui *ui, int key)
{
	(void)key;
	ui->is_paused = !ui->is_paused && !ui->ended;
	timeline_follow(ui);
}

void action_move_window(struct ui *ui, int key)
{
	if (key == '[' || key == ']')
		timeline_step(ui, key == ']');
	else
		timeline_seek_peak(ui, key == '}');
}

void action_seek_stall(struct ui *ui, int key)
{
	moments_seek(ui, key == ')');
}

void action_zoom_time(struct ui *ui, int key)
{
	if (key == 'z')
		moments_zoom_in(ui);
	else if (!moments_zoom_out(ui))
		ui_notify(ui, NOTICE_WARNING, "This is all the time that was asked for");
}

void action_next_window(struct ui *ui, int key)
{
	(void)key;
	timeline_next_length(ui);
}

void action_reset(struct ui *ui, int key)
{
	(void)key;
	ui->deferred.resets = !ui->ended;
	if (ui->ended)
		ui_notify(ui, NOTICE_WARNING, "%s",
			  ui->line->input ? "A recording is kept whole. [ and w choose a part"
					  : "The command has ended, so its results stay");
}

void action_toggle_help(struct ui *ui, int key)
{
	(void)key;
	ui->shows_help ^= true;
	ui->page_scroll = 0;
}

void action_repaint(struct ui *ui, int key)
{
	(void)ui;
	(void)key;
	clearok(curscr, true);
}

void action_quit(struct ui *ui, int key)
{
	(void)key;
	ui->quitting = true;
}
