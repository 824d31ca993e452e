/* Runs a session with no screen, and writes it to a perf.data file. */
#include "session/record.h"

#include <errno.h>
#include <inttypes.h>

#include "base/limits.h"
#include "base/units.h"
#include "session/size_meter.h"
#include "session/state.h"

#define PATIENCE_NS (RESOLVER_STALL_MS * NS_PER_MS)

struct record_run {
	struct session *session;
	struct recorder *recorder;
	const char *path;
	struct size_meter meter;
	enum recorder_room room;
};

static bool add_views(struct session *session, struct recorder *recorder, struct error *error)
{
	const struct request *request = session->request;
	bool any_runs = request->record.samples_cpu && !request->views.count;

	vector_for_each(view, &request->views) {
		struct running_view *running = running_of(session, *view);

		any_runs |= session_records_ticks(session, *view)
				    ? running->source != NULL
				    : recorder_add_events(recorder, view_live_decoder(*view),
							  &running->problem);
	}
	if (!any_runs)
		return fail(error, "%s", session_view_problem(session, request->views.items[0]));
	vector_for_each(view, &request->views) {
		const char *problem = session_view_problem(session, *view);

		if (problem)
			complain("%s is not recorded: %s", (*view)->name, problem);
	}
	return true;
}

static struct history *recorded_history(struct session *session, const struct view *view)
{
	struct running_view *running = running_of(session, view);

	return running->source && request_has_view(session->request, view)
		       ? &running->aggregator.history
		       : NULL;
}

/* Views that run only to help the others have histories too. */
static bool take_ticks(struct session *session, struct recorder *recorder, uint64_t until_ns,
		       struct error *error)
{
	struct history *const histories[TICKED_VIEWS] = {
		[TICKS_OF_OFFCPU] = recorded_history(session, &offcpu_view),
		[TICKS_OF_LOCK] = recorded_history(session, &lock_view),
		[TICKS_OF_LINES] = recorded_history(session, &c2c_view)
	};
	bool taken = recorder_take_ticks(recorder, histories, until_ns, error);

	session_forget(session, (struct window){ .end_ns = until_ns });
	return taken;
}

/*
 * A tick is written as soon as its stacks have names. Until then, the rings are still drained.
 * Ticks that have waited too long go in batches, since perf allows a sample to be one round late.
 */
static bool follow(struct record_run *run, struct error *error)
{
	struct session *session = run->session;
	struct recorder *recorder = run->recorder;
	const struct request *request = session->request;
	uint64_t end_ns = request->duration_ns ? session->time_ns + request->duration_ns : 0;
	uint64_t taken_ns = session->time_ns;

	while ((run->room = recorder_room(recorder)) == ROOM_ENOUGH) {
		uint64_t due_ns =
			request->interval_ns ? session->time_ns + request->interval_ns : 0;
		uint32_t events = session_wait(
			session, session_next_tick_ns(session, earlier_ns(due_ns, end_ns)));

		if ((events & (EVENT_STOP | EVENT_CHILD)) || (end_ns && now_ns() >= end_ns))
			break;
		if ((events & EVENT_RECORDING) && !recorder_drain(recorder, error))
			return false;
		if (events & EVENT_DEADLINE)
			session_tick(session, TICK_ROUTINE);
		if (!request->quiet)
			size_meter_show(&run->meter, recorder_bytes(recorder));

		bool is_resolved = session_is_resolved(session);

		if (session->time_ns - taken_ns <= (is_resolved ? 0 : PATIENCE_NS))
			continue;
		taken_ns = session->time_ns - (is_resolved ? 0 : PATIENCE_NS / 2);
		if (!is_resolved)
			context_warn(session->ctx,
				     "some stacks may have no names: naming them is "
				     "seconds behind, or a traced program's files hang");
		if (session->warnings_printed < session_warnings(session)->count)
			size_meter_clear(&run->meter);
		session_print_warnings(session);
		if (!take_ticks(session, recorder, taken_ns, error))
			return false;
	}
	recorder_stop(recorder);
	session_tick(session, TICK_LAST);
	return take_ticks(session, recorder, session->time_ns, error);
}

static void report(const struct record_run *run, const struct recorder_totals *totals,
		   uint64_t duration_ns)
{
	const struct session *session = run->session;
	scoped_buffer struct buffer line = { 0 };

	if (totals->lost || totals->lost_in_ticks)
		complain("%" PRIu64 " events were lost. %s", totals->lost + totals->lost_in_ticks,
			 totals->lost && run->room == ROOM_ENOUGH
				 ? "Give -m more pages, or record less"
				 : "pxtop info shows in which views");
	if (session->request->quiet)
		return;
	if (totals->summed_directs)
		complain("%" PRIu64 " waits that reached the threshold had no stack of their own, "
			 "so perf will see them only in sums. --exact takes every stack",
			 totals->summed_directs);
	buffer_printf(&line, "%.3f MB", (double)totals->bytes / 1e6);
	/* The software engine's samples are summed before they are written. */
	if (!session->views[view_index(&c2c_view)].source)
		buffer_printf(&line, ", %" PRIu64 " samples", totals->samples);
	complain("wrote %s: %s, in %s (%.1f MB/s)", run->path, buffer_text(&line),
		 format_duration(duration_ns).text,
		 megabytes_per_second(totals->bytes, duration_ns));
}

static bool check_room(const struct record_run *run, struct error *error)
{
	if (run->room == ROOM_NEAR_ULIMIT)
		return fail(error,
			    "stopped early, before %.300s grew too large. The file is whole. %s",
			    run->path, limit_remedy(EFBIG));
	if (run->room == ROOM_NEAR_FULL_DISK)
		return fail(error,
			    "stopped early, since the disk of %.300s is nearly full. The file is "
			    "whole. "
			    "Give -o a file on another disk, or record fewer views",
			    run->path);
	return true;
}

static bool record(struct record_run *run, struct error *error)
{
	struct session *session = run->session;
	struct recorder *recorder = run->recorder;
	const struct request *request = session->request;
	struct recorder_totals totals;

	if (!add_views(session, recorder, error) || !recorder_begin(recorder, error))
		return false;
	if (request->verbosity)
		recorder_list_events(recorder);
	loop_watch(&session->loop, recorder_fd(recorder), EVENT_RECORDING);
	session_print_warnings(session);
	if (!session_begin(session, error) || !recorder_publish(recorder, error))
		return false;
	if (!request->command && !request->duration_ns && !request->quiet)
		complain("recording to %s until Ctrl-C", run->path);
	size_meter_start(&run->meter, run->path, request->command);

	uint64_t start_ns = session->time_ns;
	bool is_written = follow(run, error) && recorder_finish(recorder, &totals, error);

	size_meter_clear(&run->meter);
	if (!is_written)
		return false;
	session_print_warnings(session);
	report(run, &totals, session->time_ns - start_ns);
	return check_room(run, error);
}

bool record_run(struct session *session, const struct request *request, struct error *error)
{
	size_t offcpu = view_index(&offcpu_view);
	struct recorder_plan plan = { .path = request->output ? request->output : DEFAULT_RECORDING,
				      .options = &request->record,
				      .engine = request->settings[view_index(&c2c_view)].engine,
				      .has_offcpu = recorded_history(session, &offcpu_view),
				      .has_lock_ticks = recorded_history(session, &lock_view),
				      .lock_threshold_ns =
					      settings_of(session, &lock_view)->threshold_ns,
				      .offcpu_threshold_ns =
					      request->settings[offcpu].threshold_ns };

	if (session_view_problem(session, &c2c_view))
		plan.engine = ENGINE_AUTO;

	struct recorder *recorder = recorder_create(session->ctx, &plan, error);
	struct record_run run = { .session = session, .recorder = recorder, .path = plan.path };
	bool succeeded = recorder && record(&run, error);

	recorder_destroy(recorder);
	return succeeded;
}
