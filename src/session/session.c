/* One run: its set-up, its loop and its ticks. */
#include "session/session.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/units.h"
#include "dataset/playback.h"
#include "dataset/sources.h"
#include "dataset/store_playback.h"
#include "session/ageing.h"
#include "session/follow.h"
#include "session/input.h"
#include "session/target_life.h"

#define RECORDING_SLICES 120

struct session {
	const struct command_line *line;
	const struct display *display;
	struct dataset *dataset;
	struct loop loop;
	struct command command;
	struct target_life target;
	const char *target_end; /* how the target ended; NULL while it lives */
	bool has_stop_signal;
	bool time_is_up;
	struct rlimit open_files; /* as pxtop found it, for the command to inherit */
	uint64_t stacks_at_tick;  /* how many the resolver had been given by then */
	bool awaits_stall_search; /* the latest tick does, until its stacks have names */
	uint32_t deferred_events; /* they came during a tick, and the next wait returns them */
	size_t warnings_printed;
	timeline slices;
	struct progress_bar progress;
};

/* To watch a descriptor a second time does nothing. */
static void watch_sources(struct session *session)
{
	const struct context *ctx = session->dataset->ctx;

	for_each_view_data(data, session->dataset) {
		if (data->source && data->source->fd >= 0)
			loop_watch(&session->loop, data->source->fd, EVENT_RECORDS);
	}
	if (ctx->surroundings)
		loop_watch(&session->loop, surroundings_fd(ctx->surroundings), EVENT_RECORDS);
	if (ctx->sideband)
		loop_watch(&session->loop, sideband_fd(ctx->sideband), EVENT_RECORDS);
}

/* The recorder opens perf events itself, so a view needs a source only for its ticks. */
static void open_for_recording(struct dataset *dataset, const struct view *view)
{
	uint32_t recorded_as = view_recorded_as(dataset_view(dataset, view));

	if (recorded_as == RECORDED_AS_TICKS)
		sources_open_view(dataset, view);
	else if (recorded_as & RECORDED_AS_TICKS)
		sources_open_helper(dataset, view, HELPER_WHOLE);
}

static bool open_views(struct session *session, const struct display *display, struct error *error)
{
	struct dataset *dataset = session->dataset;
	bool any_runs = false;

	vector_for_each(view, &display->views) {
		if (session->line->is_recording)
			open_for_recording(dataset, *view);
		else
			any_runs |= sources_open_view(dataset, *view);
	}
	if (!any_runs && !session->line->is_recording)
		return fail(error, "%s", dataset_view_problem(dataset, display->views.items[0]));
	sources_finish_loading(dataset);
	watch_sources(session);
	target_life_watch(&session->target, dataset->ctx);
	for_each_view_data(data, dataset) {
		const struct view *view = data->view;

		if (view->source.check &&
		    !view->source.check(data, &display_read(display, view)->selection, error))
			return false;
	}
	return true;
}

/* A view that sees the whole machine is narrowed to the target's CPUs as it is queried. */
static void choose_cpus(struct display *display, const struct target *target)
{
	for (size_t i = 0; i < view_count && target->cpus.count; i++) {
		if (views[i]->source.is_machine_wide)
			display->settings[i].selection.cpus = &target->cpus;
	}
}

static bool set_up_recording(struct session *session, struct command_line *line,
			     struct display *display, struct error *error)
{
	session->dataset = input_open(line, display, &session->progress, error);
	if (!session->dataset)
		return false;
	choose_cpus(display, &session->dataset->ctx->target);

	bool has_begun = input_begin(session->dataset, session->line, error);

	progress_bar_clear(&session->progress);
	return has_begun;
}

static void warn_of_ancestors(struct context *ctx)
{
	vector_for_each(name, &ctx->target.names) {
		if (name->left_out_pid)
			context_warn(
				ctx,
				"left out the %.64s that pxtop itself runs under. To watch that "
				"too, add -p %" PRIu32,
				name->text, name->left_out_pid);
	}
}

static bool set_up_live(struct session *session, struct display *display, struct error *error)
{
	if (!loop_init(&session->loop, !session->line->batch, error))
		return false;
	session->dataset = dataset_create(&session->line->dataset, NULL, error);
	if (!session->dataset)
		return false;
	choose_cpus(display, &session->dataset->ctx->target);
	warn_of_ancestors(session->dataset->ctx);
	loop_watch(&session->loop, resolver_fd(session->dataset->ctx->resolver), EVENT_STACKS);
	return open_views(session, display, error);
}

static bool set_up(struct session *session, struct command_line *line, struct display *display,
		   struct error *error)
{
	programs_show_log(line->verbosity > 1);
	/* Each CPU's perf event and each mapped file takes a descriptor. */
	session->open_files = raise_open_files();
	if (!limits_check_descriptors(error) || !command_line_resolve(line, error))
		return false;
	display->hides_idle = command_line_hides_idle(line);
	display->keeps_stalls = !line->batch;
	if (line->input)
		return set_up_recording(session, line, display, error);
	return set_up_live(session, display, error);
}

struct session *session_create(struct command_line *line, struct display *display,
			       struct error *error)
{
	struct session *session = must_zalloc(sizeof(*session));

	session->line = line;
	session->display = display;
	session->loop = (struct loop){ .epoll_fd = -1, .timer_fd = -1, .signal_fd = -1 };
	if (set_up(session, line, display, error))
		return session;
	session_destroy(session);
	return NULL;
}

static void stop_capturing(struct session *session)
{
	target_life_free(&session->target);
	if (session->dataset)
		dataset_stop(session->dataset);
}

int session_destroy(struct session *session)
{
	stop_capturing(session);
	command_stop(&session->command, session->time_is_up);
	command_replay(&session->command);
	command_report(&session->command);
	dataset_destroy(session->dataset);
	loop_free(&session->loop);
	vector_free(&session->slices);

	int status = session->command.status;

	free(session);
	return status;
}

struct dataset *session_dataset(const struct session *session)
{
	return session->dataset;
}

bool session_begin(struct session *session, struct error *error)
{
	const struct command_line *line = session->line;
	struct inheritance inheritance = { .signal_mask = &session->loop.original_mask,
					   .open_files = session->open_files };

	/* Until now, a signal could simply end the read. */
	if (line->input)
		return loop_init(&session->loop, true, error);
	session->dataset->time_ns = now_ns();
	sources_begin(session->dataset, session->dataset->time_ns);
	if (!line->command)
		return true;
	if (!command_start(&session->command, line->command, !line->batch, &inheritance, error))
		return false;
	if (!line->batch)
		loop_watch(&session->loop, session->command.output_fd, EVENT_COMMAND_OUTPUT);
	return true;
}

bool session_watch(struct session *session, int fd, enum loop_event event)
{
	return loop_watch(&session->loop, fd, event);
}

void session_start_view(struct session *session, const struct view *view)
{
	/* Its collectors can join the others only while those trace fully. */
	if (sources_can_start_view(session->dataset, view) &&
	    governor_ask_for_full_tracing(&session->dataset->ctx->governor))
		session_tick(session, TICK_ROUTINE);
	sources_start_view(session->dataset, view);
	watch_sources(session);
}

/* A command that is given beside the target sets the length of the run, and is left to finish. */
static bool ends_with_target(struct session *session)
{
	const char *end = target_life_look(&session->target);

	if (!end)
		return false;
	session->target_end = end;
	context_warn(session->dataset->ctx, "%s", end);
	return !session->line->command;
}

static void find_stalls(struct session *session, bool is_last)
{
	if (session->awaits_stall_search)
		sources_find_stalls(session->dataset, is_last);
	session->awaits_stall_search = false;
}

/* Does what the session itself must, and returns the events that are left for its caller. */
static uint32_t handle_events(struct session *session, uint32_t events)
{
	bool was_resolved = session_is_resolved(session);

	if (events & EVENT_RECORDS)
		sources_drain(session->dataset);
	if (events & EVENT_STACKS)
		context_collect_stacks(session->dataset->ctx);
	if (events & EVENT_COMMAND_OUTPUT)
		command_read_output(&session->command);
	if ((events & EVENT_CHILD) && !command_reap(&session->command))
		events &= ~(uint32_t)EVENT_CHILD;
	if ((events & EVENT_DEADLINE) && ends_with_target(session))
		events |= EVENT_CHILD;
	events &= ~(uint32_t)(EVENT_RECORDS | EVENT_STACKS | EVENT_COMMAND_OUTPUT);
	if (!was_resolved && session_is_resolved(session)) {
		dataset_resolve(session->dataset);
		find_stalls(session, false);
		events |= EVENT_STACKS;
	}
	return events;
}

/* The governor's own deadline is one for the caller only if it wants a tick. */
static uint32_t wait_under_governor(struct session *session, uint64_t deadline_ns)
{
	struct governor *governor = &session->dataset->ctx->governor;
	uint64_t check_ns = governor_check_due_ns(governor);
	uint32_t events = loop_wait(&session->loop, earlier_ns(deadline_ns, check_ns));
	bool is_for_governor = check_ns && (!deadline_ns || check_ns < deadline_ns);

	if ((events & EVENT_DEADLINE) && is_for_governor && !governor_check(governor))
		events &= ~(uint32_t)EVENT_DEADLINE;
	return events;
}

uint32_t session_wait(struct session *session, uint64_t deadline_ns)
{
	uint32_t events = session->deferred_events;

	session->deferred_events = 0;
	if (sources_reopen(session->dataset))
		watch_sources(session);
	while (!events)
		events = handle_events(session, wait_under_governor(session, deadline_ns));
	if (events & EVENT_STOP)
		session->has_stop_signal = true;
	return events;
}

uint64_t session_time_ns(const struct session *session)
{
	return session->dataset->time_ns;
}

uint64_t session_next_tick_ns(const struct session *session, uint64_t due_ns)
{
	uint64_t tick_ns = governor_plan(&session->dataset->ctx->governor)->tick_ns;

	if (due_ns && due_ns < session->dataset->time_ns + tick_ns + tick_ns / 4)
		return due_ns;
	return session->dataset->time_ns + tick_ns;
}

bool session_is_resolved(const struct session *session)
{
	return resolver_finished(session->dataset->ctx->resolver) >= session->stacks_at_tick;
}

/* The first stack in a large program can take seconds to name, and the rings fill meanwhile. */
static bool drain_until_resolved(struct session *session)
{
	const struct resolver *resolver = session->dataset->ctx->resolver;
	uint64_t finished = UINT64_MAX, deadline_ns = 0;
	uint32_t events = 0;

	while (!session_is_resolved(session)) {
		if (finished != resolver_finished(resolver))
			deadline_ns = now_ns() + RESOLVER_STALL_MS * NS_PER_MS;
		else if (now_ns() >= deadline_ns)
			break;
		finished = resolver_finished(resolver);
		/* The wait does not return for partial progress, from which a stall is timed. */
		events |= session_wait(session, MIN(deadline_ns, now_ns() + NS_PER_SECOND));
	}
	session->deferred_events |= events & (EVENT_STOP | EVENT_CHILD);
	return session_is_resolved(session);
}

/*
 * What is drained may give the tick's open waits new stacks. Under a flood that could go on and on,
 * so the third round drains nothing.
 */
static bool name_snapshot(struct session *session)
{
	for (int round = 0; round < 2; round++) {
		session->stacks_at_tick = resolver_added(session->dataset->ctx->resolver);
		if (!drain_until_resolved(session))
			return false;
		if (!sources_have_pending_open_waits(session->dataset))
			return true;
	}
	return resolver_wait(session->dataset->ctx->resolver, 0);
}

static void await_stacks(struct session *session, enum tick_purpose purpose)
{
	struct context *ctx = session->dataset->ctx;
	bool all_are_named =
		purpose == TICK_SNAPSHOT ? name_snapshot(session) : resolver_wait(ctx->resolver, 0);

	if (!all_are_named)
		context_warn(ctx,
			     "some stacks have no names: reading a traced program's files hangs");
	context_warn_of_stalls(ctx);
}

void session_tick(struct session *session, enum tick_purpose purpose)
{
	static const enum flush_mode modes[] = { [TICK_ROUTINE] = FLUSH_QUICK,
						 [TICK_SNAPSHOT] = FLUSH_WAIT,
						 [TICK_LAST] = FLUSH_FINAL };
	struct dataset *dataset = session->dataset;

	/* If a command still runs and no signal has come, only time can have ended the run. */
	if (purpose == TICK_LAST && !session->has_stop_signal)
		session_note_time_is_up(session);
	find_stalls(session, false);
	sources_tick(dataset, modes[purpose]);
	session->stacks_at_tick = resolver_added(dataset->ctx->resolver);
	if (purpose != TICK_ROUTINE)
		await_stacks(session, purpose);
	dataset_resolve(dataset);
	session->awaits_stall_search = true;
	if (purpose != TICK_ROUTINE || session_is_resolved(session))
		find_stalls(session, purpose == TICK_LAST);
	if (session->line->follows_culprits && purpose != TICK_LAST)
		follow_latest_culprits(dataset, session->display);
	if (!session->line->batch)
		timeline_add(&session->slices, dataset);
	/* These two take each tick as it comes. */
	if (!session->line->is_recording && !session->line->is_watching)
		age_to_memory_cap(dataset);
}

void session_end(struct session *session)
{
	session_tick(session, TICK_LAST);
	stop_capturing(session);
	context_stop_following(session->dataset->ctx);
}

bool session_play(struct session *session, uint64_t until_ns, struct error *error)
{
	if (session->dataset->store) {
		store_playback_advance(session->dataset, until_ns);
		return true;
	}

	bool has_played = playback_advance(session->dataset, until_ns, error);

	progress_bar_clear(&session->progress);
	return has_played;
}

bool session_play_in_slices(struct session *session, struct error *error)
{
	struct dataset *dataset = session->dataset;
	uint64_t length_ns = window_length_ns(dataset->extent);
	uint64_t step_ns =
		MAX(session->line->interval_ns, MAX(length_ns / RECORDING_SLICES + 1, NS_PER_MS));

	if (dataset->recording && dataset->recording->input.has_sums)
		step_ns = length_ns;
	while (dataset->time_ns < dataset->extent.end_ns) {
		uint64_t left_ns = dataset->extent.end_ns - dataset->time_ns;

		if (!session_play(session, dataset->time_ns + MIN(step_ns, left_ns), error))
			return false;
		timeline_add(&session->slices, dataset);
		session_measure_slices(session);
		age_recording(dataset, &session->slices);
	}
	return true;
}

bool session_play_time(struct session *session, struct wall_range wanted, struct error *error)
{
	if (!store_playback_begin(session->dataset, wanted, 0, error))
		return false;
	session->slices.count = 0;
	return session_play_in_slices(session, error);
}

const timeline *session_timeline(const struct session *session)
{
	return &session->slices;
}

void session_measure_slices(struct session *session)
{
	timeline_measure(&session->slices, session->dataset, session_is_resolved(session));
}

void session_age(struct session *session, struct window paused)
{
	age_history(session->dataset, &session->slices, paused, session->line->history_bytes);
}

void session_reset(struct session *session)
{
	session_tick(session, TICK_ROUTINE);
	dataset_forget(session->dataset, session->dataset->time_ns);
	session->slices.count = 0;
}

void session_note_time_is_up(struct session *session)
{
	session->time_is_up = true;
}

const char *session_target_end(const struct session *session)
{
	return session->target_end;
}

const struct command *session_command(const struct session *session)
{
	return &session->command;
}

const word_list *session_warnings(const struct session *session)
{
	return &session->dataset->ctx->warnings;
}

bool session_has_new_warnings(const struct session *session)
{
	return session->warnings_printed < session_warnings(session)->count;
}

void session_print_warnings(struct session *session)
{
	while (!session->line->quiet && session_has_new_warnings(session))
		complain("%s", session_warnings(session)->items[session->warnings_printed++]);
}
