/* Draws a comparison, and answers keys. Nothing in it changes, so it needs no session. */
#include "ui/diff_screen.h"

#include <curses.h>
#include <errno.h>

#include "diff/formats.h"
#include "ui/actions.h"
#include "ui/flame.h"
#include "ui/header.h"
#include "ui/hints.h"
#include "ui/mouse.h"
#include "ui/prompt.h"
#include "ui/terminal.h"

struct diff_screen {
	const struct comparison *comparison;
	const struct compared_view *shown;
	bool shows_flames;
	size_t scroll;
	struct ui flames; /* only what flame.h uses. It borrows the tree */
};

static void show_view(struct diff_screen *screen, const struct view *view)
{
	vector_for_each(compared, &screen->comparison->views) {
		if (compared->view != view)
			continue;
		screen->shown = compared;
		screen->scroll = 0;
		screen->flames.view = view;
		screen->flames.tree = compared->flames;
		screen->flames.flame = (struct flame_state){ 0 };
	}
}

static void draw_header(struct diff_screen *screen, struct area area)
{
	scoped_buffer struct buffer sides = { 0 };
	struct pen tabs = pen_at(area, 0), below = pen_at(area, 1);

	vector_for_each(compared, &screen->comparison->views)
		header_draw_tab(&screen->flames, &tabs, compared->view, true);
	comparison_describe_sides(screen->comparison, &sides);
	pen_write(&below, STYLE_PLAIN, sides.bytes);
}

static enum style style_of_difference(const struct difference *difference)
{
	if (!difference_is_change(difference))
		return STYLE_FAINT;
	return difference_is_rise(difference) ? STYLE_CAUTION : STYLE_GOOD;
}

static void add_page(const struct diff_screen *screen, line_list *lines, int width)
{
	const struct comparison *comparison = screen->comparison;
	const struct compared_view *shown = screen->shown;
	scoped_buffer struct buffer text = { 0 };

	if (!comparison->changes.count)
		lines_add(lines, STYLE_STRONG, "%s", comparison_verdict(comparison));
	vector_for_each(change, &comparison->changes) {
		scoped_free char *item =
			must_asprintf("%s %s", draw_symbol("•", "*"), change->text);

		lines_add_wrapped(lines,
				  change == comparison->changes.items ? STYLE_STRONG : STYLE_PLAIN,
				  item, width, 2);
	}
	vector_for_each(note, &comparison->notes)
		lines_add_wrapped(lines, STYLE_FAINT, *note, width, 0);
	lines_add(lines, STYLE_PLAIN, "%s", "");
	lines_add(lines, STYLE_STRONG, "%s by %s, %s time in each %s%s", shown->view->name,
		  shown->grouping, shown->column, comparison_unit(comparison),
		  shown->rows.count ? "" : ": none");
	comparison_format_titles(&text);
	if (shown->rows.count)
		lines_add(lines, STYLE_TITLES, "%s", text.bytes);
	vector_for_each(row, &shown->rows) {
		buffer_truncate(&text, 0);
		compared_row_format(row, &text);
		lines_add(lines, style_of_difference(&row->difference), "%s", text.bytes);
	}
}

static const struct hint table_hints[] = {
	{ .keys = "F5", .meaning = "Flames", .key = KEY_F(5) },
	{ .keys = "Tab", .meaning = "View", .key = '\t' },
	{ .keys = "Up Down", .meaning = "Scroll", .rank = 1 },
	{ .keys = "F10", .meaning = "Quit", .key = KEY_F(10) },
	{ 0 },
};

static const struct hint flame_hints[] = {
	{ .keys = "F3", .meaning = "Search", .key = KEY_F(3) },
	{ .keys = "F5", .meaning = "Table", .key = KEY_F(5) },
	{ .keys = "Enter", .meaning = "Zoom", .key = '\r' },
	{ .keys = "Tab", .meaning = "View", .key = '\t', .rank = 1 },
	{ .keys = "Esc", .meaning = "Back", .key = KEY_ESCAPE },
	{ .keys = "F10", .meaning = "Quit", .key = KEY_F(10) },
	{ 0 },
};

static void draw_footer(struct diff_screen *screen, struct pen pen)
{
	struct ui *flames = &screen->flames;

	if (flames->prompt == PROMPT_SEARCH) {
		pen_write(&pen, STYLE_PLAIN, "search ");
		editor_draw(&flames->search, &pen, pen_room(&pen), true);
	} else if (flames->notice.size) {
		pen_write(&pen, STYLE_WARNING, flames->notice.bytes);
	} else {
		hints_draw(flames, &pen, screen->shows_flames ? flame_hints : table_hints);
	}
}

static void draw(struct diff_screen *screen)
{
	struct area whole = { .height = LINES, .width = COLS };
	struct area body = { .top = 2, .height = MAX(LINES - 3, 0), .width = COLS };
	struct pen first = pen_at(body, 0);
	line_list lines = { 0 };

	screen->flames.zones.count = 0;
	draw_begin();
	draw_header(screen, whole);
	if (!screen->shows_flames) {
		add_page(screen, &lines, COLS);
		screen->scroll =
			MIN(screen->scroll, lines.count - MIN(lines.count, (size_t)body.height));
		lines_draw(&lines, body, screen->scroll);
	} else if (screen->shown->flames.root->weight && body.height > 1) {
		flame_draw(&screen->flames, body);
	} else {
		pen_write(&first, STYLE_PLAIN, "This view has no time on either side.");
	}
	draw_footer(screen, pen_at(whole, LINES - 1));
	draw_end();
	lines_free(&lines);
}

static void scroll_page(struct diff_screen *screen, int key)
{
	size_t step = key == KEY_PPAGE || key == KEY_NPAGE ? (size_t)MAX(LINES - 4, 1) : 1;

	if (key == KEY_HOME || key == KEY_END)
		step = INT32_MAX;
	if (key == KEY_UP || key == 'k' || key == KEY_PPAGE || key == KEY_HOME)
		screen->scroll -= MIN(screen->scroll, step);
	else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE || key == KEY_END)
		screen->scroll += step;
}

static void handle_flame_key(struct diff_screen *screen, int key)
{
	struct ui *flames = &screen->flames;

	switch (key) {
	case '\r':
	case '\n':
	case KEY_ENTER:
		flame_zoom_in(flames);
		break;
	case KEY_ESCAPE:
		screen->shows_flames = flame_zoom_out(flames);
		break;
	case '/':
	case 'n':
	case KEY_F(3):
		action_search(flames, key);
		break;
	case KEY_UP:
	case KEY_DOWN:
	case KEY_LEFT:
	case KEY_RIGHT:
	case KEY_HOME:
	case KEY_END:
	case 'h':
	case 'j':
	case 'k':
	case 'l':
		flame_move(flames, key);
		break;
	default:
		break;
	}
}

/* Returns false to quit. */
static bool handle_key(struct diff_screen *screen, int key)
{
	const struct compared_view *all = screen->comparison->views.items;
	size_t count = screen->comparison->views.count, index = (size_t)(screen->shown - all);

	buffer_truncate(&screen->flames.notice, 0);
	if (screen->flames.prompt != PROMPT_NONE && prompt_handle_key(&screen->flames, key))
		return true;
	if (key >= '1' && (size_t)(key - '1') < view_count)
		show_view(screen, views[key - '1']);
	else if (key == '\t' || key == KEY_BTAB)
		show_view(screen, all[(index + (key == '\t' ? 1 : count - 1)) % count].view);
	else if (key == 'f' || key == KEY_F(5))
		screen->shows_flames = !screen->shows_flames;
	else if (screen->shows_flames)
		handle_flame_key(screen, key);
	else
		scroll_page(screen, key);
	return key != 'q' && key != KEY_F(10);
}

/* Its zones are only tabs, hints and frames, for which the main screen's handling needs no session.
 */
static bool read_keys(struct diff_screen *screen)
{
	struct mouse_event event = { 0 };

	for (int key; (key = terminal_read_key(&event)) != ERR;) {
		if (!handle_key(screen,
				key == KEY_MOUSE ? mouse_handle(&screen->flames, event) : key))
			return false;
	}
	return true;
}

static void run(struct diff_screen *screen, struct loop *loop)
{
	for (;;) {
		draw(screen);

		uint32_t events = loop_wait(loop, 0);

		if (events & EVENT_SUSPEND)
			terminal_suspend();
		if (events & (EVENT_RESIZE | EVENT_CONTINUE))
			terminal_refit();
		if ((events & EVENT_STOP) || !read_keys(screen))
			return;
	}
}

bool diff_screen_run(const struct comparison *comparison, const struct screen_options *options,
		     struct error *error)
{
	struct diff_screen screen = { .comparison = comparison,
				      .shown = comparison->views.items,
				      .flames.page = PAGE_FLAME };
	struct loop loop = { .epoll_fd = -1, .timer_fd = -1, .signal_fd = -1 };
	int keyboard = loop_init(&loop, true, error) ? terminal_open(options, error) : -1;
	bool has_keys = keyboard >= 0 &&
			(loop_watch(&loop, keyboard, EVENT_KEYS) ||
			 fail(error, "cannot wait for keys: %s. Use --batch", strerror(errno)));

	show_view(&screen, comparison->views.items[0].view);
	vector_for_each(compared, &comparison->views) {
		if (compared->view->shows_findings)
			show_view(&screen, compared->view);
	}
	if (comparison->changes.count)
		show_view(&screen, comparison->changes.items[0].view);
	if (has_keys)
		run(&screen, &loop);
	if (keyboard >= 0)
		terminal_close();
	loop_free(&loop);
	vector_free(&screen.flames.zones);
	buffer_free(&screen.flames.search.text);
	buffer_free(&screen.flames.typed.text);
	buffer_free(&screen.flames.notice);
	return has_keys;
}
