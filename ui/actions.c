/* What each key does. */
#include "ui/actions.h"

#include <curses.h>

#include "ui/findings.h"
#include "ui/flame.h"
#include "ui/list.h"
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
	    !dataset_view_runs(ui->dataset, view))
		ui->deferred.view_to_start = view;
	if (ui->page != PAGE_FLAME) {
		bool shows_help = ui->shows_help;

		ui_show_page(ui, PAGE_TABLE);
		ui->shows_help = shows_help;
	}
	ui->table_is_stale = true;
}

static void choose_view(struct ui *ui, int key)
{
	size_t index = (size_t)(key - '1');

	if (index < view_count)
		show_view(ui, views[index], true);
}

static void describe_choose_view(struct buffer *label, struct buffer *help)
{
	for (size_t i = 0; i < view_count; i++)
		buffer_printf(label, "%s%zu", i ? " " : "", i + 1);
	buffer_puts(help, "Show ");
	views_describe(NULL, "or", help);
	buffer_puts(help, ", and start it if it is not running");
}

static void next_view(struct ui *ui, int key)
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

static void move_selection(struct ui *ui, int key)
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

static void open_row(struct ui *ui, int key)
{
	(void)key;
	if (ui_selected_finding(ui) || ui->view->drill_down) {
		findings_jump(ui);
	} else if (ui->table.rows.count) {
		ui_select(ui, ui_cursor(ui)->index);
		ui_show_page(ui, PAGE_ROW);
	}
}

static void go_back(struct ui *ui, int key)
{
	(void)key;
	if (ui->shows_help)
		ui_show_page(ui, ui->page);
	else if (ui->page != PAGE_TABLE)
		ui_show_page(ui, PAGE_TABLE);
	else if (ui->filter.text.size || !findings_return(ui))
		prompt_clear_filter(ui);
}

static bool has_stacks(const struct view *view)
{
	return view->has_stacks;
}

static void toggle_flame(struct ui *ui, int key)
{
	(void)key;
	ui_show_page(ui, ui->page == PAGE_FLAME ? PAGE_TABLE : PAGE_FLAME);
}

static bool has_heat_map(const struct view *view)
{
	return view->cpu_time_ns;
}

/* From a view that has none, it goes to the next that has. */
static void toggle_heat(struct ui *ui, int key)
{
	bool was_shown = ui->page == PAGE_HEAT;

	(void)key;
	for (size_t step = 0; step < view_count; step++) {
		const struct view *view = views[(view_index(ui->view) + step) % view_count];

		if (has_heat_map(view)) {
			show_view(ui, view, true);
			ui_show_page(ui, was_shown ? PAGE_TABLE : PAGE_HEAT);
			return;
		}
	}
}

static void describe_toggle_heat(struct buffer *label, struct buffer *help)
{
	buffer_puts(label, "m");
	buffer_puts(help, "Show or leave ");
	views_describe(has_heat_map, "or", help);
	buffer_puts(help, "'s map of sources by CPU");
}

static void zoom_in(struct ui *ui, int key)
{
	(void)key;
	flame_zoom_in(ui);
}

static void zoom_out(struct ui *ui, int key)
{
	if (flame_zoom_out(ui))
		return;
	if (ui->search.text.size)
		editor_set(&ui->search, "");
	else
		go_back(ui, key);
}

static void invert(struct ui *ui, int key)
{
	(void)key;
	ui->flame = (struct flame_state){ .is_inverted = !ui->flame.is_inverted };
	ui->table_is_stale = true;
}

static void search(struct ui *ui, int key)
{
	if (key == 'n')
		flame_next_match(ui);
	else
		prompt_open(ui, PROMPT_SEARCH);
}

static void change_sort_column(struct ui *ui, int key)
{
	struct sorting *sorting = &ui_settings(ui)->sorting;

	*sorting = (struct sorting){
		.keys = { list_neighbour_column(ui, ui_sorting(ui).keys[0], key == '>') },
		.count = 1,
	};
	ui->order_is_stale = true;
}

static void reverse_sort(struct ui *ui, int key)
{
	(void)key;
	ui_settings(ui)->sorting.reversed ^= true;
	ui->order_is_stale = true;
}

static void slide_threshold(struct ui *ui, int key)
{
	dataset_set_threshold(ui->dataset, ui->view,
			      slider_step(dataset_threshold(ui->dataset, ui->view), key != '-'));
	ui->table_is_stale = true;
}

static void open_prompt(struct ui *ui, int key)
{
	if (ui->page == PAGE_ROW)
		ui_show_page(ui, PAGE_TABLE);
	prompt_open(ui, key == 't' ? PROMPT_THRESHOLD : PROMPT_FILTER);
}

static void export(struct ui *ui, int key)
{
	prompt_open(ui, key == 'E' ? PROMPT_FILE : PROMPT_NONE);
	saving_propose_name(ui);
	ui->deferred.exports = key == 'e';
}

static void next_grouping(struct ui *ui, int key)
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

static void toggle_idle(struct ui *ui, int key)
{
	(void)key;
	ui->display->hides_idle = !ui->display->hides_idle;
	ui->table_is_stale = true;
}

static void toggle_pause(struct ui *ui, int key)
{
	(void)key;
	ui->is_held = !ui->is_held && !ui->ended;
	timeline_follow(ui);
}

static void travel(struct ui *ui, int key)
{
	if (key == '[' || key == ']')
		timeline_step(ui, key == ']');
	else
		timeline_seek_peak(ui, key == '}');
}

static void next_window(struct ui *ui, int key)
{
	(void)key;
	timeline_next_length(ui);
}

static void reset(struct ui *ui, int key)
{
	(void)key;
	ui->deferred.resets = !ui->ended;
	if (ui->ended)
		ui_notify(ui, NOTICE_WARNING, "%s",
			  ui->line->input ? "A recording is kept whole. [ and w choose a part"
					  : "The command has ended, so its results stay");
}

static void toggle_help(struct ui *ui, int key)
{
	(void)key;
	ui->shows_help ^= true;
	ui->page_scroll = 0;
}

static void repaint(struct ui *ui, int key)
{
	(void)ui, (void)key;
	clearok(curscr, true);
}

static void quit(struct ui *ui, int key)
{
	(void)key;
	ui->quitting = true;
}

const struct action_binding action_bindings[] = {
	{ .keys = { KEY_UP, KEY_DOWN, KEY_LEFT, KEY_RIGHT, 'h', 'j', 'k', 'l' },
	  .label = "Arrows h j k l",
	  .pages = ON_FLAME,
	  .run = flame_move,
	  .help = "Move to the caller, the heaviest callee or a neighbour" },
	{ .keys = { KEY_HOME, KEY_END, KEY_PPAGE, KEY_NPAGE },
	  .label = "Home End",
	  .pages = ON_FLAME,
	  .run = flame_move,
	  .help = "Go to the root, or to the end of the heaviest path" },
	{ .keys = { '\r', '\n', KEY_ENTER },
	  .label = "Enter",
	  .hint = "zoom",
	  .pages = ON_FLAME,
	  .run = zoom_in,
	  .help = "Give the frame the whole width" },
	{ .keys = { KEY_ESCAPE },
	  .label = "Esc",
	  .pages = ON_FLAME,
	  .run = zoom_out,
	  .help = "Zoom out; then clear the search; then go back" },
	{ .keys = { '/', 'n' },
	  .label = "/ n",
	  .hint = "search",
	  .pages = ON_FLAME,
	  .run = search,
	  .help = "Mark the frames that have a text; go to the next" },
	{ .keys = { 'r' },
	  .label = "r",
	  .hint = "invert",
	  .pages = ON_FLAME,
	  .run = invert,
	  .help = "Invert: start from the innermost frames" },
	{ .keys = { '1', '2', '3', '4', '5', '6', '7', '8', '9' },
	  .run = choose_view,
	  .describe = describe_choose_view },
	{ .keys = { '\t', KEY_BTAB },
	  .label = "Tab",
	  .run = next_view,
	  .help = "Next view; with Shift, the one before" },
	{ .keys = { KEY_UP, KEY_DOWN, 'k', 'j' },
	  .label = "Up Down k j",
	  .run = move_selection,
	  .help = "Move by a row" },
	{ .keys = { KEY_PPAGE, KEY_NPAGE },
	  .label = "PgUp PgDn",
	  .run = move_selection,
	  .help = "Move by a page" },
	{ .keys = { KEY_HOME, KEY_END },
	  .label = "Home End",
	  .run = move_selection,
	  .help = "Go to the first or last row" },
	{ .keys = { '\r', '\n', KEY_ENTER, KEY_RIGHT },
	  .label = "Enter",
	  .hint = "open",
	  .pages = ON_TABLE,
	  .run = open_row,
	  .help = "Open the row; from a finding or a thread, go to the evidence" },
	{ .keys = { KEY_ESCAPE, KEY_LEFT },
	  .label = "Esc",
	  .run = go_back,
	  .help = "Go back; in the table, clear the filter" },
	{ .keys = { '<', '>' },
	  .label = "< >",
	  .hint = "sort",
	  .rank = 1,
	  .pages = ON_TABLE,
	  .run = change_sort_column,
	  .help = "Sort by the column to the left or right" },
	{ .keys = { 'r' },
	  .label = "r",
	  .pages = ON_TABLE,
	  .run = reverse_sort,
	  .help = "Reverse the order" },
	{ .keys = { 'f' },
	  .label = "f",
	  .hint = "flames",
	  .is_hinted_in = has_stacks,
	  .run = toggle_flame,
	  .help = "Show or leave the flame graph" },
	{ .keys = { 'm' },
	  .label = "m",
	  .hint = "heat map",
	  .is_hinted_in = has_heat_map,
	  .run = toggle_heat,
	  .describe = describe_toggle_heat },
	{ .keys = { 'g' },
	  .label = "g",
	  .hint = "group",
	  .run = next_grouping,
	  .help = "Next grouping" },
	{ .keys = { 'i' },
	  .label = "i",
	  .run = toggle_idle,
	  .help = "Show or hide idle waits and idle threads" },
	{ .keys = { '/', KEY_FILTER },
	  .label = "/",
	  .hint = "filter",
	  .run = open_prompt,
	  .help = "Filter by any frame's symbol: a,b keeps either, and !a drops" },
	{ .keys = { '+', '=', '-' },
	  .label = "+ -",
	  .hint = "slider",
	  .rank = 2,
	  .run = slide_threshold,
	  .help = "Move the threshold for direct events" },
	{ .keys = { 't' },
	  .label = "t",
	  .run = open_prompt,
	  .help = "Type a threshold, such as 250us" },
	{ .keys = { ' ' },
	  .label = "Space",
	  .hint = "pause",
	  .rank = 1,
	  .is_live = true,
	  .run = toggle_pause,
	  .help = "Hold the window still; capture goes on" },
	{ .keys = { '[', ']' },
	  .label = "[ ]",
	  .hint = "time",
	  .run = travel,
	  .help = "Step the window back or on; past the end, it follows again" },
	{ .keys = { '{', '}' },
	  .label = "{ }",
	  .hint = "peak",
	  .rank = 2,
	  .run = travel,
	  .help = "Go to the highest load before or after it" },
	{ .keys = { 'w' },
	  .label = "w",
	  .hint = "window",
	  .rank = 1,
	  .run = next_window,
	  .help = "Next length of window: one tick, 10 s, 1 min, everything" },
	{ .keys = { 'e', 'E' },
	  .label = "e E",
	  .hint = "export",
	  .rank = 2,
	  .run = export,
	  .help = "Export to a new file; E asks for the name, whose end gives the format" },
	{ .keys = { 'z' },
	  .label = "z",
	  .hint = "reset",
	  .rank = 2,
	  .is_live = true,
	  .run = reset,
	  .help = "Forget the history, and start afresh" },
	{ .keys = { KEY_CONTROL('l') }, .label = "Ctrl-L", .run = repaint, .help = "Repaint" },
	{ .keys = { '?', KEY_F(1) }, .label = "?", .run = toggle_help, .help = "This help" },
	{ .keys = { 'q' }, .label = "q", .run = quit, .help = "Quit" },
	{ .run = NULL },
};

/* The help page scrolls, whatever lies under it. */
static bool works_here(const struct ui *ui, const struct action_binding *binding)
{
	return !binding->pages || (!ui->shows_help && (binding->pages >> ui->page & 1));
}

static const struct action_binding *binding_of(const struct ui *ui, int key)
{
	for (const struct action_binding *binding = action_bindings; binding->run; binding++) {
		for (const int *bound = binding->keys; *bound; bound++) {
			if (*bound == key && works_here(ui, binding))
				return binding;
		}
	}
	return NULL;
}

bool action_deserves_hint(const struct ui *ui, const struct action_binding *binding)
{
	if (binding_of(ui, binding->keys[0]) != binding || (binding->is_live && ui->line->input))
		return false;
	return !binding->is_hinted_in ||
	       (binding->is_hinted_in(ui->view) && ui->page == PAGE_TABLE);
}

void action_describe(const struct action_binding *binding, struct buffer *label,
		     struct buffer *help)
{
	if (binding->describe) {
		binding->describe(label, help);
		return;
	}
	buffer_puts(label, binding->label);
	buffer_puts(help, binding->help);
}

void handle_key(struct ui *ui, int key)
{
	if (ui->prompt != PROMPT_NONE && prompt_handle_key(ui, key))
		return;

	const struct action_binding *binding = binding_of(ui, key);

	if (binding)
		binding->run(ui, key);
}
