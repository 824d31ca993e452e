/* Runs a session with no screen, and prints its snapshots. */
#include "session/batch.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/limits.h"
#include "base/units.h"
#include "session/output.h"

#define DEFAULT_DURATION_NS (2 * NS_PER_SECOND)
#define INTERVAL_LIMIT 1000000

struct batch_run {
	struct session *session;
	const struct request *request;
	struct output output;
	struct running_totals totals;
	uint64_t printed;
	uint64_t printed_until_ns;
};

static bool cannot_write(const struct request *request, struct error *error)
{
	return fail(error, "cannot write %s: %s. %s",
		    request->output ? request->output : "to standard output", strerror(errno),
		    limit_remedy(errno) ? limit_remedy(errno)
		    : errno == ENOSPC	? "Free some space"
		    : errno == EINTR	? "Nothing was reading it"
					: "Give -o a file that can be written");
}

/* Its losses and problems are those of another view, and are told once. */
static bool is_echo(const struct request *request, const struct view *view)
{
	return view->draws_on && request_has_view(request, view->draws_on);
}

static void print_losses(const struct view_snapshot *shown)
{
	if (shown->table.losses.lost)
		complain("%s lost %" PRIu64 " events", shown->view->name, shown->table.losses.lost);
}

/* Both streams may go to one reader, who must not find a warning in the middle of a line. */
static void print_warnings_between_snapshots(struct batch_run *run)
{
	if (!output_is_behind(&run->output))
		session_print_warnings(run->session);
}

static bool print_snapshot(struct batch_run *run, bool is_last)
{
	const struct request *request = run->request;
	struct snapshot snapshot = { .window = { .start_ns = run->printed_until_ns,
						 .end_ns = session_time_ns(run->session) },
				     .is_first = !run->printed,
				     .is_live = !request->input,
				     .totals = &run->totals };

	vector_for_each(view, &request->views) {
		struct view_snapshot *shown = &snapshot.views[snapshot.view_count++];

		*shown = session_snapshot(run->session, *view, request->export.format,
					  snapshot.window, is_last);
		if (*view == &lock_view && shown->settings->selection.names.count &&
		    !shown->table.rows.count && is_last && snapshot.is_first && !request->quiet)
			complain("no wait was for a lock that -L names. --group-by lock shows the "
				 "names");
		if (!request->export.format->shows_losses && !request->quiet &&
		    !is_echo(request, *view))
			print_losses(shown);
	}
	snapshot.has_findings = request_wants_findings(request);
	if (snapshot.has_findings)
		session_find(run->session, snapshot.window, &snapshot.findings);
	request->export.format->write(run->output.stream, &snapshot, &request->export);

	bool written =
		output_end_snapshot(&run->output) && (!is_last || output_drain(&run->output));
	int code = errno;

	snapshot_free(&snapshot);
	session_forget(run->session, (struct window){ .end_ns = snapshot.window.end_ns });
	print_warnings_between_snapshots(run);
	run->printed++;
	run->printed_until_ns = snapshot.window.end_ns;
	errno = code;
	return written;
}

static uint64_t interval_of(const struct request *request)
{
	return request->interval_ns || !request->count ? request->interval_ns : NS_PER_SECOND;
}

/* A reader that has seen enough, such as head, is no failure. */
static bool excuse_or_explain(const struct request *request, struct error *error)
{
	return errno == EPIPE || cannot_write(request, error);
}

static bool print_recording(struct batch_run *run, struct error *error)
{
	const struct request *request = run->request;
	struct window extent = session_extent(run->session);
	uint64_t interval_ns = interval_of(request);

	if (interval_ns && !request->count &&
	    (extent.end_ns - extent.start_ns) / interval_ns > INTERVAL_LIMIT)
		return fail(error,
			    "the recording would make over %d snapshots. Give a longer --interval",
			    INTERVAL_LIMIT);
	signal(SIGPIPE, SIG_IGN);
	run->output.waits_for_reader = true;
	run->printed_until_ns = extent.start_ns;
	for (bool is_last = false; !is_last;) {
		uint64_t due_ns = extent.end_ns;

		/*
		 * A snapshot that has kept to recorded ticks may have ended a little before its
		 * time.
		 */
		if (interval_ns)
			due_ns = extent.start_ns +
				 ((run->printed_until_ns - extent.start_ns + interval_ns / 2) /
					  interval_ns +
				  1) * interval_ns;
		if (!session_play(run->session, due_ns, error))
			return false;
		is_last = session_time_ns(run->session) == extent.end_ns ||
			  run->printed + 1 == request->count;
		if (!print_snapshot(run, is_last))
			return excuse_or_explain(request, error);
	}
	return true;
}

static bool print_snapshots(struct batch_run *run)
{
	const struct request *request = run->request;
	uint64_t start_ns = run->printed_until_ns = session_time_ns(run->session);
	uint64_t interval_ns = interval_of(request);
	uint64_t end_ns = request->duration_ns ? start_ns + request->duration_ns : 0;
	uint64_t due_ns = interval_ns ? start_ns + interval_ns : 0;

	if (request->awaits_interrupt && !request->command && !request->quiet)
		complain("tracing until Ctrl-C");
	if (!end_ns && !interval_ns && !request->command && !request->awaits_interrupt)
		end_ns = start_ns + DEFAULT_DURATION_NS;
	for (;;) {
		uint32_t events = session_wait(
			run->session,
			session_next_tick_ns(run->session, earlier_ns(due_ns, end_ns)));
		uint64_t now = now_ns();
		bool is_due = due_ns && now >= due_ns;
		/* While the reader is behind, the next snapshot grows by whole intervals. */
		bool prints = is_due && !output_is_behind(&run->output);
		bool is_last = (events & (EVENT_STOP | EVENT_CHILD)) || (end_ns && now >= end_ns) ||
			       (prints && run->printed + 1 == request->count);

		if (!output_is_sound(&run->output))
			return false;
		if (events & EVENT_OUTPUT)
			print_warnings_between_snapshots(run);
		if (is_last || prints) {
			session_tick(run->session, is_last ? TICK_LAST : TICK_SNAPSHOT);
			if ((is_last && !output_drain(&run->output)) ||
			    !print_snapshot(run, is_last))
				return false;
		} else if (events & EVENT_DEADLINE) {
			session_tick(run->session, TICK_ROUTINE);
			session_merge(run->session);
		}
		if (is_last)
			return true;
		/*
		 * Intervals that passed while pxtop was stopped are
		 * part of the one just printed.
		 */
		if (is_due)
			due_ns += ((now - due_ns) / interval_ns + 1) * interval_ns;
	}
}

bool batch_run(struct session *session, const struct request *request, struct error *error)
{
	struct batch_run run = { .session = session, .request = request };

	if (!output_open(&run.output, request->output, request->export.format->stands_alone))
		return cannot_write(request, error);
	vector_for_each(view, &request->views) {
		const char *problem = session_view_problem(session, *view);

		/* Few recordings have every view. */
		if (problem && (!request->input || request->names_views) &&
		    !is_echo(request, *view))
			complain("%s is unavailable: %s", (*view)->name, problem);
	}
	session_print_warnings(session);

	bool succeeded = request->input ? print_recording(&run, error)
					: session_begin(session, error) &&
						  (print_snapshots(&run) ||
						   excuse_or_explain(request, error));

	running_totals_free(&run.totals);
	if (!output_close(&run.output) && succeeded && errno != EPIPE)
		return cannot_write(request, error);
	return succeeded;
}
