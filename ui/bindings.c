/* Binds keys to actions. */
#include "ui/bindings.h"

#include <curses.h>

#include "ui/actions.h"
#include "ui/flame.h"
#include "ui/prompt.h"

static void describe_choose_view(struct buffer *label, struct buffer *help)
{
	for (size_t i = 0; i < view_count; i++)
		buffer_printf(label, "%s%zu", i ? " " : "", i + 1);
	buffer_puts(help, "Show ");
	views_describe(NULL, "or", help);
	buffer_puts(help, ", and start it if it is not running");
}

static void describe_toggle_heat(struct buffer *label, struct buffer *help)
{
	buffer_puts(label, "m");
	buffer_puts(help, "Show or leave ");
	views_describe(view_has_heat_map, "or", help);
	buffer_puts(help, "'s map of sources by CPU");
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
	  .pages = ON_FLAME,
	  .run = action_zoom_in,
	  .help = "Give the frame the whole width" },
	{ .keys = { KEY_ESCAPE },
	  .label = "Esc",
	  .pages = ON_FLAME,
	  .run = action_zoom_out,
	  .help = "Zoom out; then clear the search; then go back" },
	{ .keys = { '/', 'n', KEY_F(3) },
	  .label = "/ n F3",
	  .pages = ON_FLAME,
	  .run = action_search,
	  .help = "Search: mark the frames that have a text; go to the next" },
	{ .keys = { 'r' },
	  .label = "r",
	  .pages = ON_FLAME,
	  .run = action_invert,
	  .help = "Invert: start from the innermost frames" },
	{ .keys = { '1', '2', '3', '4', '5', '6', '7', '8', '9' },
	  .run = action_choose_view,
	  .describe = describe_choose_view },
	{ .keys = { '\t', KEY_BTAB },
	  .label = "Tab",
	  .run = action_next_view,
	  .help = "Next view; with Shift, the one before" },
	{ .keys = { KEY_UP, KEY_DOWN, 'k', 'j' },
	  .label = "Up Down k j",
	  .run = action_move_selection,
	  .help = "Move by a row" },
	{ .keys = { KEY_PPAGE, KEY_NPAGE },
	  .label = "PgUp PgDn",
	  .run = action_move_selection,
	  .help = "Move by a page" },
	{ .keys = { KEY_HOME, KEY_END },
	  .label = "Home End",
	  .run = action_move_selection,
	  .help = "Go to the first or last row" },
	{ .keys = { '\r', '\n', KEY_ENTER, KEY_RIGHT },
	  .label = "Enter",
	  .pages = ON_TABLE | ON_FINDING,
	  .run = action_open_row,
	  .help = "Open the row or finding, and then go to the evidence" },
	{ .keys = { KEY_ESCAPE, KEY_LEFT },
	  .label = "Esc",
	  .run = action_go_back,
	  .help = "Go back; in the table, clear the filter" },
	{ .keys = { '<', '>', KEY_F(6) },
	  .label = "< > F6",
	  .pages = ON_TABLE | ON_HELP,
	  .run = action_change_sort_column,
	  .help = "Sort by the column to the left or right, and explain it" },
	{ .keys = { 'r', 'I' },
	  .label = "r I",
	  .pages = ON_TABLE,
	  .run = action_reverse_sort,
	  .help = "Reverse the order" },
	{ .keys = { 'c', KEY_F(2) },
	  .label = "c F2",
	  .pages = ON_TABLE,
	  .run = action_toggle_columns,
	  .help = "Show more columns, or fewer" },
	{ .keys = { KEY_F(3), 'n' },
	  .label = "F3 n",
	  .pages = ON_TABLE,
	  .run = action_search,
	  .help = "Search for a row; go to the next that matches" },
	{ .keys = { 'f', KEY_F(5) },
	  .label = "f F5",
	  .run = action_toggle_flame,
	  .help = "Show or leave the flame graph" },
	{ .keys = { 'm' },
	  .label = "m",
	  .run = action_toggle_heat,
	  .describe = describe_toggle_heat },
	{ .keys = { 'g' }, .label = "g", .run = action_next_grouping, .help = "Next grouping" },
	{ .keys = { 'i' },
	  .label = "i",
	  .run = action_toggle_idle,
	  .help = "Show or hide idle waits and idle threads" },
	{ .keys = { 'L' },
	  .label = "L",
	  .run = action_toggle_latency,
	  .help = "Weigh a profile by latency, so that parallel work counts less" },
	{ .keys = { '/', '\\', KEY_F(4), KEY_FILTER },
	  .label = "/ F4",
	  .run = action_open_prompt,
	  .help = "Filter by function, command, file or socket: a,b keeps either, and !a drops" },
	{ .keys = { '+', '=', '-', KEY_F(7), KEY_F(8) },
	  .label = "- + F7 F8",
	  .run = action_slide_threshold,
	  .help = "Lower or raise the threshold from which waits are listed" },
	{ .keys = { 't' },
	  .label = "t",
	  .run = action_open_prompt,
	  .help = "Type a threshold, such as 250us" },
	{ .keys = { ' ' },
	  .label = "Space",
	  .run = action_toggle_pause,
	  .help = "Pause the screen; tracing goes on" },
	{ .keys = { 'F' },
	  .label = "F",
	  .run = action_follow,
	  .help = "Follow: add the culprits of the findings to the target" },
	{ .keys = { '[', ']' },
	  .label = "[ ]",
	  .run = action_move_window,
	  .help = "Step the window back or on; past the end, it follows again" },
	{ .keys = { '{', '}' },
	  .label = "{ }",
	  .run = action_move_window,
	  .help = "Go to the highest load before or after it" },
	{ .keys = { '(', ')' },
	  .label = "( )",
	  .run = action_seek_stall,
	  .help = "Go to the stall before or after it; the timeline marks each with !" },
	{ .keys = { 'z', 'Z' },
	  .label = "z Z",
	  .needs_store = true,
	  .run = action_zoom_time,
	  .help = "In a store, zoom in to the window's time, or out again" },
	{ .keys = { 'w' },
	  .label = "w",
	  .run = action_next_window,
	  .help = "Next length of window: one refresh, 10 s, 1 min, everything" },
	{ .keys = { 'e', 'E', KEY_F(9) },
	  .label = "e E F9",
	  .run = action_export,
	  .help = "Save to a new file; E and F9 ask for its name, such as report.html" },
	{ .keys = { 'z' },
	  .label = "z",
	  .run = action_reset,
	  .help = "In a live run, forget the history, and start afresh" },
	{ .keys = { KEY_CONTROL('l') },
	  .label = "Ctrl-L",
	  .run = action_repaint,
	  .help = "Repaint" },
	{ .keys = { '?', 'h', KEY_F(1) },
	  .label = "? h F1",
	  .run = action_toggle_help,
	  .help = "This help" },
	{ .keys = { 'q', KEY_F(10) }, .label = "q F10", .run = action_quit, .help = "Quit" },
	{ .run = NULL },
};

/* The help page scrolls, whatever lies under it. */
static bool works_here(const struct ui *ui, const struct action_binding *binding)
{
	if (binding->needs_store && !ui->dataset->store)
		return false;
	return !binding->pages || (binding->pages & (ui->shows_help ? ON_HELP : 1U << ui->page));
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
