/* Runs a session with no screen, and prints its snapshots. */
#include "session/batch.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "session/output.h"

#define DEFAULT_DURATION_NS (2 * NS_PER_SECOND)

struct batch_run {
	struct session *session;
	const struct request *request;
	struct output output;
	uint64_t printed;
	uint64_t printed_until_ns;
	size_t warnings_printed;
};

static bool cannot_write(const struct request *request, struct error *error)
{
	return fail(error, "cannot write %s: %s. %s",
		    request->output ? request->output : "to standard output", strerror(errno),
		    errno == ENOSPC  ? "Free some space"
		    : errno == EINTR ? "Nothing was reading it"
				     : "Give -o a file that can be written");
}

static void print_warnings(struct batch_run *run)
{
	const word_list *warnings = session_warnings(run->session);

	for (; run->warnings_printed < warnings->count; run->warnings_printed++)
		complain("%s", warnings->items[run->warnings_printed]);
}

/* CSV has no place for this. */
static void print_losses(const struct view_snapshot *shown)
{
	if (shown->table.losses.lost)
		complain("%s lost %" PRIu64 " events", shown->view->name, shown->table.losses.lost);
}

static bool print_snapshot(struct batch_run *run, bool is_last)
{
	const struct request *request = run->request;
	struct snapshot snapshot = { .window = { .start_ns = run->printed_until_ns,
						 .end_ns = session_time_ns(run->session) },
				     .is_first = !run->printed };

	vector_for_each(view, &request->views) {
		struct view_snapshot *shown = &snapshot.views[snapshot.view_count++];

		shown->view = *view;
		shown->settings = &request->settings[view_index(*view)];
		shown->unavailable = session_view_problem(run->session, *view);
		session_query(run->session, *view, snapshot.window, is_last, &shown->table);
		if (request->export.format == &csv_format)
			print_losses(shown);
	}
	request->export.format->write(run->output.stream, &snapshot, &request->export);

	bool written = !fflush(run->output.stream) && !ferror(run->output.stream);
	int code = errno;

	for (size_t i = 0; i < snapshot.view_count; i++)
		table_free(&snapshot.views[i].table);
	session_forget(run->session, (struct window){ .end_ns = snapshot.window.end_ns });
	print_warnings(run);
	run->printed++;
	run->printed_until_ns = snapshot.window.end_ns;
	errno = code;
	return written;
}

static bool print_snapshots(struct batch_run *run)
{
	const struct request *request = run->request;
	uint64_t start_ns = run->printed_until_ns = session_time_ns(run->session);
	uint64_t interval_ns =
		request->interval_ns || !request->count ? request->interval_ns : NS_PER_SECOND;
	uint64_t end_ns = request->duration_ns ? start_ns + request->duration_ns : 0;
	uint64_t due_ns = interval_ns ? start_ns + interval_ns : 0;

	if (!end_ns && !interval_ns && !request->command)
		end_ns = start_ns + DEFAULT_DURATION_NS;
	for (;;) {
		uint32_t events = session_wait(
			run->session,
			session_next_tick_ns(run->session, earlier_ns(due_ns, end_ns)));
		uint64_t now = now_ns();
		bool is_due = due_ns && now >= due_ns;
		bool is_last = (events & (EVENT_STOP | EVENT_CHILD)) || (end_ns && now >= end_ns) ||
			       (is_due && run->printed + 1 == request->count);

		run->output.is_stopping |= !!(events & EVENT_STOP);
		if (is_last || is_due) {
			session_tick(run->session, is_last ? TICK_LAST : TICK_SNAPSHOT);
			if (!print_snapshot(run, is_last))
				return false;
		} else if (events & EVENT_DEADLINE) {
			session_tick(run->session, TICK_ROUTINE);
			session_merge(run->session);
		}
		if (is_last)
			return true;
		/* Intervals that passed while pxtop was stopped are part of the one just printed.
		 */
		if (is_due)
			due_ns += ((now - due_ns) / interval_ns + 1) * interval_ns;
	}
}

bool batch_run(struct session *session, const struct request *request, struct error *error)
{
	struct batch_run run = { .session = session, .request = request };

	if (!output_open(&run.output, request->output))
		return cannot_write(request, error);
	vector_for_each(view, &request->views) {
		const char *problem = session_view_problem(session, *view);

		if (problem)
			complain("%s is unavailable: %s", (*view)->name, problem);
	}
	print_warnings(&run);

	/* A reader that has seen enough, such as head, is no failure. */
	bool succeeded = session_begin(session, error) &&
			 (print_snapshots(&run) || errno == EPIPE || cannot_write(request, error));

	if (!output_close(&run.output) && succeeded && errno != EPIPE)
		return cannot_write(request, error);
	return succeeded;
}
