/* The part of a session that plays a recording. */
#include <sys/stat.h>
#include <unistd.h>

#include "collect/perf/observer.h"
#include "session/demo.h"
#include "session/state.h"

static void do_nothing(int signal)
{
	(void)signal;
}

/*
 * Ctrl-C ends the recorder at the other end of a pipe too, and its
 * last records are still to come.
 */
static struct recording *open_input(const char *path, const struct progress *progress,
				    struct error *error)
{
	struct sigaction once = { .sa_handler = do_nothing, .sa_flags = SA_RESETHAND | SA_RESTART },
			 before;
	struct stat status;
	bool is_piped =
		!strcmp(path, "-") && !fstat(STDIN_FILENO, &status) && S_ISFIFO(status.st_mode);

	sigaction(SIGINT, is_piped ? &once : NULL, &before);

	struct recording *recording = recording_open(path, progress, true, error);

	sigaction(SIGINT, &before, NULL);
	return recording;
}

static struct recording *open_demo(const struct progress *progress, struct error *error)
{
	scoped_fd int fd = demo_open(error);
	scoped_free char *path = must_asprintf("/proc/self/fd/%d", fd);

	return fd < 0 ? NULL : recording_open(path, progress, true, error);
}

static void add_view(struct session *session, const struct view *view)
{
	struct request *request = session->request;
	const struct recording *recording = session->recording;
	struct view_settings *settings = &request->settings[view_index(view)];
	struct running_view *running = &session->views[view_index(view)];

	if (view->is_recorded_by_tick && recording->has_offcpu_ticks &&
	    !settings->has_own_threshold)
		settings->threshold_ns = recording->offcpu_threshold_ns;
	else if (recording->has_threshold && !settings->has_own_threshold)
		settings->threshold_ns = recording->threshold_ns;
	if (view->has_load && request->scope.cpus.count)
		settings->selection.cpus = &request->scope.cpus;
	aggregator_init(&running->aggregator, 0);
	if (request->batch)
		running->aggregator.fields = session_fields_in_use(session, view);
	running->decoder =
		replay_add_view(session->replay,
				&(struct replayed_view){ .decoders = view->decoders,
							 .record_command = view->record_command,
							 .aggregator = &running->aggregator,
							 .threshold_ns = settings->threshold_ns,
							 .keeps_spare_directs = !request->batch },
				&running->problem);
	if (view->has_lines && running->decoder)
		c2c_view_set_engine(settings, running->decoder->type->engine);
	running->source_name = "file";
	running->began = running->decoder;
}

/* The screen can turn to any view, and a file is played only once. */
static bool is_played(const struct request *request, const struct view *view)
{
	return !view->draws_on && (!request->batch || request_has_view(request, view) ||
				   (request_has_view(request, &threads_view) && !view->has_lines));
}

/*
 * pxtop's ticks of the lock view have owners and futexes, but only
 * the events can be chosen by CPU.
 */
static void choose_lock_records(const struct request *request, struct recording *recording)
{
	const struct scope *scope = &request->scope;

	if (scope->keeps_to_perf || scope->source == SOURCE_PERF ||
	    memcmp(scope->cpus.bits, recording->cpus.bits, sizeof(scope->cpus.bits)) != 0)
		recording->has_lock_ticks = false;
}

static bool explain_emptiness(const struct session *session, struct error *error)
{
	const struct request *request = session->request;
	const struct view *first = request->views.items[0];
	scoped_buffer struct buffer events = { 0 };

	vector_for_each(view, &request->views) {
		if (request->views.count == 1 || session->recording->unformatted.message[0] ||
		    replay_choose(session->recording, view_source(*view)->decoders))
			return fail(error, "%s", session_view_problem(session, *view));
	}
	recording_list_events(session->recording, &events);
	return fail(error, "%.100s has nothing for %s: it holds %.250s. Record with: %s",
		    session->recording->file->path,
		    request->names_views ? "these views" : "any view", buffer_text(&events),
		    request->names_views ? first->record_command : "pxtop record");
}

bool playback_set_up(struct session *session, struct error *error)
{
	struct request *request = session->request;
	struct progress progress = progress_bar_start(&session->progress);
	bool any_shows = false;

	/* A report that prints as it goes is its own sign of progress. */
	if (request->scope.observer && !request->scope.observer->see_switch &&
	    isatty(STDOUT_FILENO))
		progress.report = NULL;
	session->recording = request->is_demo ? open_demo(&progress, error)
					      : open_input(request->input, &progress, error);
	progress_bar_clear(&session->progress);
	if (!session->recording)
		return false;
	if (!request->names_views && replay_choose(session->recording, c2c_view.decoders))
		vector_push(&request->views, &c2c_view);
	if (!request->scope.memory.has_own_latency)
		request->scope.memory.latency = 0;
	if (!request->scope.cpus.count)
		request->scope.cpus = session->recording->cpus;

	struct recorded_machine recorded = replay_describe_machine(session->recording);

	session->ctx = context_create(&request->scope, &recorded, error);
	if (!session->ctx)
		return false;
	session->replay = replay_create(session->recording, session->ctx, &progress);
	choose_lock_records(request, session->recording);
	for (size_t i = 0; i < VIEW_COUNT; i++) {
		if (is_played(request, views[i]))
			add_view(session, views[i]);
	}
	vector_for_each(view, &request->views)
		any_shows |= session_view_runs(session, *view);
	if (!any_shows)
		return explain_emptiness(session, error);

	bool has_begun = replay_begin(session->replay, request->time,
				      request->batch ? request->interval_ns || request->count
						     : !session->recording->has_sums,
				      &session->extent, error);

	progress_bar_clear(&session->progress);
	session->time_ns = session->previous_time_ns = session->extent.start_ns;
	return has_begun;
}

struct window session_extent(const struct session *session)
{
	return session->extent;
}

bool session_play(struct session *session, uint64_t until_ns, struct error *error)
{
	bool played = replay_advance(session->replay, &until_ns, error);

	progress_bar_clear(&session->progress);
	session->previous_time_ns = session->time_ns;
	session->time_ns = until_ns;
	replay_conclude(session->replay);
	return played;
}

uint64_t session_direct_floor_ns(const struct session *session, const struct view *view)
{
	const struct decoder *decoder = session->views[view_index(view)].decoder;

	return decoder && !view->has_lines ? decoder->threshold_ns : 0;
}
