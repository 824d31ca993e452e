/* Runs a session on the terminal: keeps the screen in step with the ticks and the keys. */
#include "ui/screen.h"

#include <curses.h>
#include <errno.h>
#include <string.h>

#include "base/pacer.h"
#include "base/units.h"
#include "ui/bindings.h"
#include "ui/findings.h"
#include "ui/layout.h"
#include "ui/moments.h"
#include "ui/mouse.h"
#include "ui/refresh.h"
#include "ui/saving.h"
#include "ui/timeline.h"

#define DEFAULT_WINDOW_NS (10 * NS_PER_SECOND)
/* Before the first refresh, a glimpse shows rows at once, whether or not their stacks have names.
 */
#define GLIMPSE_NS (20 * NS_PER_MS)
#define FIRST_REFRESH_NS (250 * NS_PER_MS)
/* How long a refresh waits for its stacks to be named. */
#define PATIENCE_NS (200 * NS_PER_MS)
/* How long work goes on before a key is answered on the screen as it is. */
#define PAUSE_PERIOD_NS (8 * NS_PER_MS)
/*
 * If a table takes longer than this to build, the next waits until REST_FACTOR times as long has
 * passed.
 */
#define QUICK_BUILD_NS (50 * NS_PER_MS)
#define REST_FACTOR 10
#define KEYS_PER_WAKEUP 256

/* Its times are 0 for never. */
struct screen {
	struct ui ui;
	uint64_t interval_ns;
	uint64_t due_ns, glimpse_ns;
	uint64_t end_ns;
	uint64_t show_ns; /* the latest at which the last tick goes on screen */
	uint64_t rest_ns; /* until which a table that was slow to build is left alone */
	uint64_t pause_ns;
	struct pacer upkeep; /* for work that no key makes needless */
	uint64_t refreshes;
	struct cost_reader cost_reader;
	size_t warnings_shown;
	bool has_more_keys; /* perhaps, and in ncurses's own buffer */
	bool owes_answer;   /* to a key */
	bool needs_drawing;
};

static void draw(struct screen *screen)
{
	layout_draw(&screen->ui);
	screen->owes_answer = screen->needs_drawing = false;
}

static bool has_deferred_command(const struct ui *ui)
{
	return ui->deferred.view_to_start || ui->deferred.resets || ui->deferred.exports ||
	       ui->deferred.follows || ui->deferred.zoom.times.until_ns;
}

/* Returns false if there was none. */
static bool take_key(struct screen *screen)
{
	struct ui *ui = &screen->ui;
	struct mouse_event event = { 0 };
	int key = terminal_read_key(&event);

	if (key == ERR)
		return false;
	if (key == KEY_MOUSE && event.action == MOUSE_OTHER)
		return true;
	buffer_truncate(&ui->notice, 0);
	if (key == KEY_MOUSE)
		key = mouse_handle(ui, event);
	if (key)
		handle_key(ui, key);
	refresh_discard(ui);
	/* What was drawn for another view or page must not be clicked. */
	if (!ui->table_view)
		ui->zones.count = 0;
	screen->owes_answer = true;
	return true;
}

/* A key that is typed ahead acts on the table that the one before it has asked for, if it can. */
static void read_keys(struct screen *screen, bool waits_for_table)
{
	const struct ui *ui = &screen->ui;

	screen->has_more_keys = true;
	for (int count = 0; count < KEYS_PER_WAKEUP && screen->has_more_keys; count++) {
		if (ui->quitting || has_deferred_command(ui) ||
		    (waits_for_table && count && (ui->table_is_stale || ui->order_is_stale)))
			return;
		screen->has_more_keys = take_key(screen);
	}
}

static bool pause_for_keys(void *context)
{
	struct screen *screen = context;

	if (now_ns() < screen->pause_ns)
		return true;
	read_keys(screen, false);
	if (screen->owes_answer)
		draw(screen);
	screen->pause_ns = now_ns() + PAUSE_PERIOD_NS;
	return !screen->ui.table_is_stale && !screen->ui.quitting &&
	       !has_deferred_command(&screen->ui);
}

static struct pacer start_pacer(struct screen *screen)
{
	screen->pause_ns = now_ns() + PAUSE_PERIOD_NS;
	return (struct pacer){ .pause = pause_for_keys, .context = screen };
}

static bool pause_in_upkeep(void *context)
{
	pause_for_keys(context);
	return true;
}

static uint64_t next_tick_ns(const struct screen *screen)
{
	return session_next_tick_ns(screen->ui.session,
				    earlier_ns(screen->glimpse_ns, screen->due_ns));
}

static uint64_t next_deadline(struct screen *screen)
{
	struct ui *ui = &screen->ui;
	uint64_t deadline_ns = ui->ended ? 0 : next_tick_ns(screen);

	if (screen->has_more_keys || has_deferred_command(ui) || refresh_is_due(ui))
		return 1;
	return earlier_ns(earlier_ns(deadline_ns, screen->show_ns), screen->end_ns);
}

static void quit_on_time(struct ui *ui)
{
	session_note_time_is_up(ui->session);
	ui->quitting = true;
}

static void tick(struct screen *screen, uint64_t now)
{
	struct ui *ui = &screen->ui;
	/* No slice may be joined across the end of what is shown. */
	struct window edge = { .start_ns = ui->latest_ns, .end_ns = ui->latest_ns };

	pacer_begin(&screen->upkeep);
	session_tick(ui->session, TICK_ROUTINE);
	session_age(ui->session, ui->is_paused ? ui->window : edge);
	pacer_end();
	if (screen->glimpse_ns)
		screen->show_ns = now;
	ui->is_glimpse = screen->glimpse_ns && now < screen->due_ns;
	screen->glimpse_ns = 0;
	if (now < screen->due_ns)
		return;
	if (!ui->line->interval_ns)
		screen->interval_ns =
			MAX(governor_plan(&ui->dataset->ctx->governor)->tick_ns, NS_PER_SECOND);
	screen->due_ns += ((now - screen->due_ns) / screen->interval_ns + 1) * screen->interval_ns;
	if (!screen->show_ns)
		screen->show_ns = now + MIN(PATIENCE_NS, screen->interval_ns / 2);
	/* The first refresh comes early, and is not an interval. */
	if (ui->line->count && screen->refreshes++ == ui->line->count)
		quit_on_time(ui);
}

static void show_new_warning(struct screen *screen)
{
	struct ui *ui = &screen->ui;
	const word_list *warnings = session_warnings(ui->session);

	if (screen->warnings_shown == warnings->count)
		return;
	ui_notify(ui, NOTICE_WARNING, "Warning (F1 shows all): %.400s",
		  warnings->items[screen->warnings_shown]);

	screen->warnings_shown = warnings->count;
}

static void show_latest(struct screen *screen, uint64_t now)
{
	struct ui *ui = &screen->ui;

	pacer_begin(&screen->upkeep);
	session_measure_slices(ui->session);
	pacer_end();
	ui->cost = cost_reader_take(&screen->cost_reader, ui->dataset);
	show_new_warning(screen);
	screen->show_ns = 0;
	screen->needs_drawing = true;
	ui->latest_ns = session_time_ns(ui->session);
	if (now >= screen->rest_ns || ui->ended)
		timeline_follow(ui);
}

static void follow_time(struct screen *screen, uint32_t events)
{
	struct ui *ui = &screen->ui;
	uint64_t now = now_ns();

	if (screen->end_ns && now >= screen->end_ns)
		quit_on_time(ui);
	if ((events & EVENT_CHILD) && !ui->ended) {
		session_end(ui->session);
		ui->ended = true;
		ui->is_glimpse = false;
		screen->show_ns = now;
	} else if (!ui->ended && now >= next_tick_ns(screen)) {
		tick(screen, now);
	}
	if (screen->show_ns && (now >= screen->show_ns || session_is_resolved(ui->session)))
		show_latest(screen, now);
	else if ((events & EVENT_STACKS) && !screen->show_ns && now >= screen->rest_ns)
		ui->table_is_stale = true;
}

static void run_deferred_commands(struct screen *screen)
{
	struct ui *ui = &screen->ui;
	struct deferred_commands deferred = ui->deferred;

	if (!has_deferred_command(ui))
		return;
	if (deferred.view_to_start && !ui->ended) {
		draw(screen);
		session_start_view(ui->session, deferred.view_to_start);
		ui->table_is_stale = true;
	}
	if (deferred.resets && !ui->ended) {
		session_reset(ui->session);
		ui->latest_ns = session_time_ns(ui->session);
		ui->is_paused = false;
		timeline_follow(ui);
	}
	if (deferred.follows && !ui->ended)
		findings_follow(ui);
	if (deferred.zoom.times.until_ns)
		moments_zoom(ui, deferred.zoom);
	if (deferred.exports) {
		ui_notify(ui, NOTICE_GOOD, "Writing...");
		draw(screen);
		saving_export(ui);
	}
	ui->deferred = (struct deferred_commands){ 0 };
	screen->needs_drawing = true;
}

static void update(struct screen *screen)
{
	struct ui *ui = &screen->ui;
	struct pacer pacer = start_pacer(screen);
	uint64_t start_ns = now_ns();
	bool builds_table = ui->table_is_stale;

	if (refresh_is_due(ui)) {
		pacer_begin(&pacer);
		refresh_build(ui);
		pacer_end();
		screen->needs_drawing = true;
	}
	if (screen->needs_drawing || screen->owes_answer)
		draw(screen);
	pacer_begin(&screen->upkeep);
	refresh_sweep(ui);
	pacer_end();
	if (builds_table) {
		uint64_t build_ns = now_ns() - start_ns;

		screen->rest_ns = build_ns > QUICK_BUILD_NS ? start_ns + REST_FACTOR * build_ns : 0;
	}
}

static void run(struct screen *screen)
{
	struct ui *ui = &screen->ui;
	const struct command_line *line = ui->line;
	uint64_t start_ns = ui->latest_ns = session_time_ns(ui->session);

	screen->interval_ns = line->interval_ns ? line->interval_ns : NS_PER_SECOND;
	screen->due_ns = start_ns + MIN(FIRST_REFRESH_NS, screen->interval_ns);
	screen->glimpse_ns = start_ns + GLIMPSE_NS;
	screen->end_ns = line->duration_ns ? start_ns + line->duration_ns : 0;
	screen->upkeep = (struct pacer){ .pause = pause_in_upkeep, .context = screen };

	screen->cost_reader = cost_reader_start(ui->dataset);
	ui->cost.accuracy = COST_AT_LEAST;
	show_new_warning(screen);
	timeline_follow(ui);
	for (update(screen); !ui->quitting; update(screen)) {
		uint32_t events = session_wait(ui->session, next_deadline(screen));

		if (events & EVENT_STOP)
			break;
		if (events & EVENT_SUSPEND)
			terminal_suspend();
		if (events & (EVENT_RESIZE | EVENT_CONTINUE))
			terminal_refit();
		screen->needs_drawing |=
			events & (EVENT_SUSPEND | EVENT_RESIZE | EVENT_CONTINUE | EVENT_OUTPUT);
		if ((events & EVENT_KEYS) || screen->has_more_keys)
			read_keys(screen, true);
		if (ui->quitting)
			break;
		run_deferred_commands(screen);
		follow_time(screen, events);
	}
}

static const struct view *opening_view(const struct ui *ui)
{
	const struct view *wanted = ui->line->screen.opening_view;
	bool is_free = !ui->display->names_views;

	if (is_free && wanted && (!ui->line->input || dataset_view_runs(ui->dataset, wanted)))
		return wanted;
	for (size_t i = 0; is_free && ui->line->input && i < view_count; i++) {
		if (views[i]->recording.shows_file_best &&
		    views[i]->recording.shows_file_best(ui->dataset))
			return views[i];
	}
	for (size_t i = 0; is_free && i < view_count; i++) {
		if (views[i]->shows_findings && dataset_view_runs(ui->dataset, views[i]))
			return views[i];
	}
	vector_for_each(view, &ui->display->views) {
		if (dataset_view_runs(ui->dataset, *view))
			return *view;
	}
	return views[0];
}

static uint64_t first_window_ns(const struct command_line *line)
{
	if (line->screen.window_ns)
		return line->screen.window_ns;
	return line->input ? WHOLE_RUN : DEFAULT_WINDOW_NS;
}

static struct ui first_state(struct session *session, const struct command_line *line,
			     struct display *display)
{
	struct ui ui = { .session = session,
			 .dataset = session_dataset(session),
			 .line = line,
			 .display = display,
			 .form = FORM_BRIEF,
			 .length_ns = first_window_ns(line),
			 .ended = line->input };

	ui.view = opening_view(&ui);
	vector_for_each(term, &display->stack_filter.terms)
		buffer_printf(&ui.filter.text, "%s%s", ui.filter.text.size ? "," : "", *term);
	return ui;
}

static bool start(struct session *session, const struct command_line *line, int keyboard,
		  struct error *error)
{
	if (!session_watch(session, keyboard, EVENT_KEYS))
		return fail(error, "cannot wait for keys: %s. Use --batch", strerror(errno));
	return line->input || session_begin(session, error);
}

bool screen_run(struct session *session, const struct command_line *line, struct display *display,
		struct error *error)
{

	if (line->input &&
	    !(session_play_in_slices(session, error) && session_begin(session, error)))
		return false;

	int keyboard = terminal_open(&line->screen, error);

	if (keyboard < 0)
		return false;

	bool started = start(session, line, keyboard, error);
	struct screen screen = { .ui = first_state(session, line, display) };

	if (started)
		run(&screen);
	terminal_close();
	refresh_free(&screen.ui);
	vector_free(&screen.ui.jumps);
	vector_free(&screen.ui.zooms);
	vector_free(&screen.ui.zones);
	buffer_free(&screen.ui.filter.text);
	buffer_free(&screen.ui.search.text);
	buffer_free(&screen.ui.typed.text);
	buffer_free(&screen.ui.notice);
	return started;
}
