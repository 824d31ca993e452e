/* One run: its set-up, its loop and its ticks. */
#include "base/file.h"
#include "base/limits.h"
#include "base/units.h"
#include "bpf/lock_pairing.h"
#include "collect/bpf/collector.h"
#include "session/state.h"
#include "table/compaction.h"
#include "table/deadlock.h"

/*
 * Longer ticks would overflow the banks, and leave stacks in the
 * ring once their process is gone.
 */
#define LONGEST_TICK_NS NS_PER_SECOND

bool session_records_ticks(const struct session *session, const struct view *view)
{
	return view->is_recorded_by_tick || settings_of(session, view)->engine == ENGINE_SOFTWARE;
}

static bool is_inner_lock(const char *name)
{
	for (size_t i = NAME_NONE + 1; i < LOCK_NAMES; i++) {
		if (!strcasecmp(name, inner_lock_names[i]))
			return true;
	}
	return false;
}

/* Any name may be that of a futex, if those are shown. */
static bool check_lock_names(const struct session *session, struct error *error)
{
	const struct selection *locks =
		&session->request->settings[view_index(&lock_view)].selection;

	if (session->ctx->locks && (!locks->kinds || locks->kinds >> LOCK_FUTEX))
		return true;
	vector_for_each(name, &locks->names) {
		scoped_free char *symbol = must_asprintf("%.*s", (int)strcspn(*name, "+"), *name);

		if (!is_inner_lock(*name) &&
		    !kernel_symbols_has(session->ctx->kernel_symbols, symbol))
			return fail(
				error,
				"kallsyms has no lock '%s'. Global locks have names only "
				"with CONFIG_KALLSYMS_ALL=y; give an address from --group-by lock",
				*name);
	}
	return true;
}

static bool set_up(struct session *session, struct error *error)
{
	struct request *request = session->request;
	bool any_runs = false;

	programs_show_log(request->verbosity > 1);
	/* Each CPU's perf event and each mapped file takes a descriptor. */
	session->open_files = raise_open_files();
	if (!limits_check_descriptors(error) || !request_resolve_target(request, error))
		return false;
	if (request->input)
		return playback_set_up(session, error);
	if (!loop_init(&session->loop, !request->batch, error))
		return false;
	session->ctx = context_create(&request->scope, NULL, error);
	if (!session->ctx)
		return false;
	loop_watch(&session->loop, resolver_fd(session->ctx->resolver), EVENT_STACKS);
	vector_for_each(view, &request->views) {
		if ((*view)->has_lines)
			sources_choose_engine(session);
		if (!request->is_recording || session_records_ticks(session, *view))
			any_runs |= sources_open_view(session, *view);
		else if (*view == &lock_view && !request->scope.keeps_to_perf)
			sources_open_helper(session, *view);
	}
	sources_connect(session);
	if (!any_runs && !request->is_recording)
		return fail(error, "%s", session_view_problem(session, request->views.items[0]));
	sources_finish_loading(session);
	target_life_watch(&session->target, session->ctx);
	return check_lock_names(session, error);
}

struct session *session_create(struct request *request, struct error *error)
{
	struct session *session = must_zalloc(sizeof(*session));

	session->request = request;
	session->loop = (struct loop){ .epoll_fd = -1, .timer_fd = -1, .signal_fd = -1 };
	if (set_up(session, error))
		return session;
	session_destroy(session);
	return NULL;
}

static void stop_capturing(struct session *session)
{
	target_life_free(&session->target);
	for_each_running(running, session) {
		source_destroy(running->source);
		running->source = NULL;
	}
}

int session_destroy(struct session *session)
{
	stop_capturing(session);
	replay_destroy(session->replay);
	for (size_t i = 0; i < VIEW_COUNT; i++)
		aggregator_free(&session->views[i].aggregator);
	command_stop(&session->command, session->time_is_up);
	command_replay(&session->command);
	command_report(&session->command);
	if (context_destroy(session->ctx))
		recording_close(session->recording);
	loop_free(&session->loop);
	vector_free(&session->slices);

	int status = session->command.status;

	free(session);
	return status;
}

bool session_begin(struct session *session, struct error *error)
{
	const struct request *request = session->request;
	struct inheritance inheritance = { .signal_mask = &session->loop.original_mask,
					   .open_files = session->open_files };

	/* Until now, a signal could simply end the read. */
	if (session->replay)
		return loop_init(&session->loop, true, error);
	session->time_ns = now_ns();
	sources_begin(session, session->time_ns);
	if (!request->command)
		return true;
	if (!command_start(&session->command, request->command, !request->batch, &inheritance,
			   error))
		return false;
	if (!request->batch)
		loop_watch(&session->loop, session->command.output_fd, EVENT_COMMAND_OUTPUT);
	return true;
}

bool session_watch_keys(struct session *session, int fd)
{
	return loop_watch(&session->loop, fd, EVENT_KEYS);
}

static void resolve_histories(struct session *session)
{
	for_each_running(running, session)
		history_resolve(&running->aggregator.history);
}

/* A command that is given beside the target sets the length of the run, and is left to finish. */
static bool ends_with_target(struct session *session)
{
	const char *end = target_life_look(&session->target);

	if (!end)
		return false;
	session->target_end = end;
	context_warn(session->ctx, end);
	return !session->request->command;
}

uint32_t session_wait(struct session *session, uint64_t deadline_ns)
{
	uint32_t events = session->deferred_events;

	session->deferred_events = 0;
	sources_reopen(session);

	while (!events) {
		bool was_resolved = session_is_resolved(session);

		events = loop_wait(&session->loop, deadline_ns);
		if (events & EVENT_RECORDS) {
			for_each_running(running, session)
				running->source->type->drain(running->source);
			context_submit(session->ctx);
		}
		if (events & EVENT_STACKS)
			context_collect_stacks(session->ctx);
		if (events & EVENT_COMMAND_OUTPUT)
			command_read_output(&session->command);
		if ((events & EVENT_CHILD) && !command_reap(&session->command))
			events &= ~(uint32_t)EVENT_CHILD;
		if ((events & EVENT_DEADLINE) && ends_with_target(session))
			events |= EVENT_CHILD;
		events &= ~(uint32_t)(EVENT_RECORDS | EVENT_STACKS | EVENT_COMMAND_OUTPUT);
		if (!was_resolved && session_is_resolved(session)) {
			resolve_histories(session);
			events |= EVENT_STACKS;
		}
	}
	if (events & EVENT_STOP)
		session->has_stop_signal = true;
	return events;
}

uint64_t session_time_ns(const struct session *session)
{
	return session->time_ns;
}

uint64_t session_next_tick_ns(const struct session *session, uint64_t due_ns)
{
	if (due_ns && due_ns < session->time_ns + LONGEST_TICK_NS + LONGEST_TICK_NS / 4)
		return due_ns;
	return session->time_ns + LONGEST_TICK_NS;
}

static void connect_ticks(struct session *session)
{
	const struct running_view *offcpu = running_of(session, &offcpu_view);
	struct aggregator *locks = session->ctx->locks;

	if (!locks)
		return;
	culprits_find_blocked_owners(&locks->history, &offcpu->aggregator.history);
	history_mark_deadlocks(&locks->history, session->time_ns);
	if (offcpu->is_partial)
		locks->tick.losses.lost += offcpu->aggregator.tick.losses.lost;
}

static bool has_pending_open_waits(struct session *session)
{
	for_each_running(running, session) {
		map_for_each(const struct open_wait, open_wait,
			     &running->aggregator.history.open_waits) {
			if (key_is_pending(&open_wait->key))
				return true;
		}
	}
	return false;
}

/* The first stack in a large program can take seconds to name, and the rings fill meanwhile. */
static bool drain_until_resolved(struct session *session)
{
	const struct resolver *resolver = session->ctx->resolver;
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
		session->stacks_at_tick = resolver_added(session->ctx->resolver);
		if (!drain_until_resolved(session))
			return false;
		if (!has_pending_open_waits(session))
			return true;
	}
	return resolver_wait(session->ctx->resolver, 0);
}

static void await_stacks(struct session *session, enum tick_purpose purpose)
{
	if (!(purpose == TICK_SNAPSHOT ? name_snapshot(session)
				       : resolver_wait(session->ctx->resolver, 0)))
		context_warn(session->ctx,
			     "some stacks have no names: reading a traced program's files hangs");
	context_warn_of_stalls(session->ctx);
}

void session_tick(struct session *session, enum tick_purpose purpose)
{
	static const enum flush_mode modes[] = { [TICK_ROUTINE] = FLUSH_QUICK,
						 [TICK_SNAPSHOT] = FLUSH_PATIENT,
						 [TICK_LAST] = FLUSH_FINAL };
	struct context *ctx = session->ctx;

	/* If a command still runs and no signal has come, only its length can have ended the run.
	 */
	if (purpose == TICK_LAST && !session->has_stop_signal)
		session_note_time_is_up(session);
	context_begin_tick(ctx);

	session->previous_time_ns = session->time_ns;
	session->time_ns = now_ns();
	for_each_running(running, session)
		running->source->type->tick(running->source, session->time_ns, modes[purpose]);
	connect_ticks(session);
	for_each_running(running, session) {
		if (running->source->type->close_tick)
			running->source->type->close_tick(running->source);
	}
	context_end_tick(ctx, session->previous_time_ns);
	session->stacks_at_tick = resolver_added(ctx->resolver);
	if (purpose != TICK_ROUTINE)
		await_stacks(session, purpose);
	resolve_histories(session);
	session_add_slice(session);
	session_keep_to_cap(session);
}

void session_end(struct session *session)
{
	session_tick(session, TICK_LAST);
	stop_capturing(session);
	context_stop_following(session->ctx);
}

bool session_is_resolved(const struct session *session)
{
	return resolver_finished(session->ctx->resolver) >= session->stacks_at_tick;
}

bool session_view_runs(const struct session *session, const struct view *view)
{
	const struct running_view *running = &session->views[view_index(view_source(view))];

	return (running->source || running->began) && !running->is_partial;
}

const char *session_view_source(const struct session *session, const struct view *view)
{
	return session->views[view_index(view_source(view))].source_name;
}

const char *session_view_problem(const struct session *session, const struct view *view)
{
	const char *message = session->views[view_index(view_source(view))].problem.message;

	return *message ? message : NULL;
}

struct threshold session_threshold(const struct session *session, const struct view *view)
{
	const struct memory_options *memory = &session->request->scope.memory;

	if (!view->has_lines)
		return (struct threshold){
			.unit = THRESHOLD_NS,
			.value = settings_of(session, view_source(view))->threshold_ns
		};
	if (settings_of(session, view)->engine == ENGINE_HARDWARE)
		return (struct threshold){ .unit = THRESHOLD_CYCLES, .value = memory->latency };
	return (struct threshold){ .unit = THRESHOLD_SHARE, .value = memory->least_share };
}

void session_set_threshold(struct session *session, const struct view *view, uint64_t value)
{
	struct memory_options *memory = &session->request->scope.memory;
	struct source *source = running_of(session, view_source(view))->source;
	enum threshold_unit unit = session_threshold(session, view).unit;

	*(unit == THRESHOLD_NS	     ? &settings_of(session, view_source(view))->threshold_ns
	  : unit == THRESHOLD_CYCLES ? &memory->latency
				     : &memory->least_share) = value;
	session->ctx->lock_threshold_ns = settings_of(session, &lock_view)->threshold_ns;
	if (source && unit == THRESHOLD_CYCLES)
		running_of(session, view)->must_reopen = true;
	else if (source)
		source->type->set_threshold(source, value);
}

void session_forget(struct session *session, struct window window)
{
	for (size_t i = 0; i < VIEW_COUNT; i++)
		history_forget(&session->views[i].aggregator.history, window);
}

void session_merge(struct session *session)
{
	for_each_running(running, session) {
		size_t index = (size_t)(running - session->views);

		history_merge(&running->aggregator.history,
			      session_fields_in_use(session, views[index]),
			      session->request->settings[index].threshold_ns);
	}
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
	return &session->ctx->warnings;
}

void session_print_warnings(struct session *session)
{
	const word_list *warnings = session_warnings(session);

	for (; !session->request->quiet && session->warnings_printed < warnings->count;
	     session->warnings_printed++)
		complain("%s", warnings->items[session->warnings_printed]);
}
