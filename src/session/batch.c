/* Runs a session with no screen, and prints its snapshots. */
#include "session/batch.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/units.h"
#include "recording/recording.h"
#include "session/output.h"
#include "table/compaction.h"

#define DEFAULT_DURATION_NS (2 * NS_PER_SECOND)
#define INTERVAL_LIMIT 1000000
/* A timeline has about this many slices, if they can be that short. */
#define TIMELINE_SLICES 120
#define SHORTEST_LIVE_SLICE_NS (250 * NS_PER_MS)
/* Of a view's direct events. The rest of a tick's room is for the waits that are still open. */
#define EVENTS_KEPT (DIRECT_LIMIT - 4096)

struct batch_run {
	struct session *session;
	struct dataset *dataset;
	const struct command_line *line;
	const struct display *display;
	struct output output;
	struct running_totals totals;
	struct cost_reader cost_reader;
	timeline slices; /* of the next snapshot, if the format has a timeline */
	uint64_t printed;
	uint64_t printed_until_ns;
};

static const char *remedy_for_writing(int code)
{
	if (limit_remedy(code))
		return limit_remedy(code);
	if (code == ENOSPC)
		return "Free some space";
	if (code == EINTR)
		return "Nothing was reading it";
	return "Give -o a file that can be written";
}

static bool cannot_write(const struct command_line *line, struct error *error)
{
	return fail(error, "cannot write %s: %s. %s",
		    line->output ? line->output : "to standard output", strerror(errno),
		    remedy_for_writing(errno));
}

/* Its losses and problems are those of another view that is shown, and are told once. */
static bool is_echo(const struct display *display, const struct view *view)
{
	return view_owning_history(view) != view &&
	       view_list_has(&display->views, view_owning_history(view));
}

static void warn_of_view(const struct batch_run *run, const struct snapshot *snapshot,
			 const struct view_snapshot *shown)
{
	const struct view *view = shown->view;
	bool is_whole_run = snapshot->is_first && snapshot->is_last;

	if (view->words.no_name_matched && is_whole_run && shown->settings->selection.names.count &&
	    !shown->table.rows.count)
		complain("%s", view->words.no_name_matched);
	if (shown->table.losses.lost && !run->line->export.format->shows_losses &&
	    !is_echo(run->display, view))
		complain("%s lost %" PRIu64 " events", view->name, shown->table.losses.lost);
}

/* Only the whole of the next snapshot will be asked for, so its ticks can be merged into one. */
static void merge_ticks(const struct batch_run *run)
{
	for_each_view_data(data, run->dataset) {
		if (data->source)
			history_merge(
				&data->aggregator.history,
				command_line_fields_in_use(run->line, run->display, data->view),
				data->threshold_ns);
	}
}

/* Makes a slice of the latest tick. The ticks that have been measured can then be joined. */
static void extend_timeline(struct batch_run *run, bool is_resolved)
{
	struct window measured = { 0 };

	timeline_add(&run->slices, run->dataset);
	timeline_measure(&run->slices, run->dataset, is_resolved);
	vector_for_each(slice, &run->slices) {
		if (!slice->is_final)
			break;
		measured.end_ns = slice->window.end_ns;
	}
	for_each_view_data(data, run->dataset) {
		/* A full tick would drop the latest, and so cut the timeline short. */
		if (view_lists_events(data->view))
			history_keep_longest_directs(&data->aggregator.history, EVENTS_KEPT);
		history_join(&data->aggregator.history, measured, data->threshold_ns);
	}
}

/* Both streams may go to one reader, who must not find a warning in the middle of a line. */
static void print_warnings_between_snapshots(struct batch_run *run)
{
	if (!output_is_behind(&run->output))
		session_print_warnings(run->session);
}

static bool print_snapshot(struct batch_run *run, bool is_last)
{
	const struct command_line *line = run->line;
	scoped_buffer struct buffer subject = { 0 };

	command_line_describe_target(line, &run->dataset->ctx->target, &subject);

	struct snapshot snapshot = { .dataset = run->dataset,
				     .display = run->display,
				     .subject = buffer_text(&subject),
				     .warnings = session_warnings(run->session),
				     .slices = &run->slices,
				     .window = { .start_ns = run->printed_until_ns,
						 .end_ns = session_time_ns(run->session) },
				     .is_first = !run->printed,
				     .is_last = is_last,
				     .is_live = !line->input,
				     .tells_time = run->dataset->store ||
						   time_range_is_given(line->times),
				     .totals = &run->totals };

	snapshot.wall = dataset_wall_range(run->dataset, snapshot.window);
	snapshot.cost = cost_reader_take(&run->cost_reader, run->dataset);
	snapshot.traced = traced_share_of(run->dataset, snapshot.window);
	snapshot.has_findings = command_line_wants_findings(line, run->display);
	if (snapshot.has_findings)
		query_findings(run->dataset, run->display, snapshot.window, &snapshot.findings);

	/* Beside a finding idle waits are noise. With none, they say where the target sleeps. */
	struct display display = *run->display;

	if (line->export.brief_width && line->idle == IDLE_AUTO && snapshot.findings.list.count)
		display.hides_idle = true;
	vector_for_each(view, &display.views) {
		const struct view_snapshot *shown = snapshot_add_view(
			&snapshot, run->dataset, &display, *view, line->export.format);

		if (!line->quiet)
			warn_of_view(run, &snapshot, shown);
	}
	line->export.format->write(run->output.stream, &snapshot, &line->export);

	bool written =
		output_end_snapshot(&run->output) && (!is_last || output_drain(&run->output));
	int code = errno;

	snapshot_free(&snapshot);
	dataset_forget(run->dataset, snapshot.window.end_ns);
	print_warnings_between_snapshots(run);
	run->slices.count = 0;
	run->printed++;
	run->printed_until_ns = snapshot.window.end_ns;
	errno = code;
	return written;
}

static uint64_t interval_of(const struct command_line *line)
{
	return line->interval_ns || !line->count ? line->interval_ns : NS_PER_SECOND;
}

/* A reader that has seen enough, such as head, is no failure. */
static bool excuse_or_explain(const struct command_line *line, struct error *error)
{
	return errno == EPIPE || cannot_write(line, error);
}

/* Whether one more tick as long as the last would end further from that time. */
static bool is_nearest_tick(const struct dataset *dataset, uint64_t time_ns)
{
	return time_ns < dataset->extent.end_ns &&
	       time_ns - dataset->time_ns < (dataset->time_ns - dataset->previous_time_ns) / 2;
}

static bool play_until(struct batch_run *run, uint64_t due_ns, struct error *error)
{
	struct dataset *dataset = run->dataset;

	if (!run->line->export.format->has_timeline)
		return session_play(run->session, due_ns, error);

	uint64_t end_ns = MIN(due_ns, dataset->extent.end_ns);
	uint64_t step_ns = MAX((end_ns - dataset->time_ns) / TIMELINE_SLICES + 1, NS_PER_MS);

	/* The time that perf has summed belongs to no part of the file. */
	if (dataset->recording && dataset->recording->input.has_sums)
		step_ns = end_ns - dataset->time_ns;
	for (;;) {
		uint64_t until_ns = MIN(dataset->time_ns + step_ns, end_ns);

		if (!session_play(run->session, until_ns, error))
			return false;
		extend_timeline(run, true);
		if (dataset->time_ns >= end_ns)
			return true;
		/* A file that stops elsewhere than it was asked to has ticks, which stay whole. */
		if (dataset->time_ns != until_ns && is_nearest_tick(dataset, end_ns))
			return true;
	}
}

static bool print_recording(struct batch_run *run, struct error *error)
{
	const struct command_line *line = run->line;
	struct window extent = run->dataset->extent;
	uint64_t interval_ns = interval_of(line);

	if (interval_ns && !line->count &&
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
		if (!play_until(run, due_ns, error))
			return false;
		is_last = session_time_ns(run->session) == extent.end_ns ||
			  run->printed + 1 == line->count;
		if (!print_snapshot(run, is_last))
			return excuse_or_explain(line, error);
	}
	return true;
}

/* A short run takes more ticks for its timeline's sake, unless it has a budget to keep. */
static uint64_t next_tick_ns(const struct batch_run *run, uint64_t due_ns)
{
	uint64_t last_ns = session_time_ns(run->session);
	uint64_t tick_ns = session_next_tick_ns(run->session, due_ns);
	uint64_t slice_ns = MAX((last_ns - run->printed_until_ns) / (TIMELINE_SLICES / 2),
				SHORTEST_LIVE_SLICE_NS);

	if (!run->line->export.format->has_timeline || run->line->dataset.capture.overhead.share)
		return tick_ns;
	return last_ns + slice_ns + slice_ns / 2 < tick_ns ? last_ns + slice_ns : tick_ns;
}

static void take_tick(struct batch_run *run, enum tick_purpose purpose)
{
	session_tick(run->session, purpose);
	if (run->line->export.format->has_timeline)
		extend_timeline(run, session_is_resolved(run->session));
	else if (purpose == TICK_ROUTINE)
		merge_ticks(run);
}

static bool print_snapshots(struct batch_run *run)
{
	const struct command_line *line = run->line;
	uint64_t start_ns = run->printed_until_ns = session_time_ns(run->session);
	uint64_t interval_ns = interval_of(line);
	uint64_t end_ns = line->duration_ns ? start_ns + line->duration_ns : 0;
	uint64_t due_ns = interval_ns ? start_ns + interval_ns : 0;

	if (line->awaits_interrupt && !line->command && !line->quiet)
		complain("tracing until Ctrl-C");
	if (!end_ns && !interval_ns && !line->command && !line->awaits_interrupt)
		end_ns = start_ns + DEFAULT_DURATION_NS;
	for (;;) {
		uint32_t events =
			session_wait(run->session, next_tick_ns(run, earlier_ns(due_ns, end_ns)));
		uint64_t now = now_ns();
		bool is_due = due_ns && now >= due_ns;
		/* While the reader is behind, the next snapshot grows by whole intervals. */
		bool prints = is_due && !output_is_behind(&run->output);
		bool is_last = (events & (EVENT_STOP | EVENT_CHILD)) || (end_ns && now >= end_ns) ||
			       (prints && run->printed + 1 == line->count);

		if (!output_is_sound(&run->output))
			return false;
		if (events & EVENT_OUTPUT)
			print_warnings_between_snapshots(run);
		if (is_last || prints) {
			take_tick(run, is_last ? TICK_LAST : TICK_SNAPSHOT);
			if ((is_last && !output_drain(&run->output)) ||
			    !print_snapshot(run, is_last))
				return false;
		} else if (events & EVENT_DEADLINE) {
			take_tick(run, TICK_ROUTINE);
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

static bool print_live(struct batch_run *run, struct error *error)
{
	if (!session_begin(run->session, error))
		return false;
	run->cost_reader = cost_reader_start(run->dataset);
	return print_snapshots(run) || excuse_or_explain(run->line, error);
}

/* A file of samples alone would give a trace with nothing in it. */
static bool check_input_has_events(const struct batch_run *run, struct error *error)
{
	if (!run->line->export.format->is_of_events)
		return true;
	vector_for_each(view, &run->display->views) {
		if (view_lists_events(*view) && dataset_view_runs(run->dataset, *view))
			return true;
	}
	return fail(error, "a %s is made of single waits, and this has none. %s",
		    run->line->export.format->name,
		    run->line->input ? "Record with: pxtop record" : "pxtop doctor says why");
}

bool batch_run(struct session *session, const struct command_line *line,
	       const struct display *display, struct error *error)
{
	struct batch_run run = { .session = session,
				 .dataset = session_dataset(session),
				 .line = line,
				 .display = display };

	if (!check_input_has_events(&run, error))
		return false;
	if (!output_open(&run.output, line->output, line->export.format->stands_alone))
		return cannot_write(line, error);
	vector_for_each(view, &display->views) {
		const char *problem = dataset_view_problem(run.dataset, *view);

		/* Few recordings have every view. */
		if (problem && (!line->input || display->names_views) && !is_echo(display, *view))
			complain("%s is unavailable: %s", (*view)->name, problem);
	}
	session_print_warnings(session);

	bool succeeded = line->input ? print_recording(&run, error) : print_live(&run, error);

	running_totals_free(&run.totals);
	vector_free(&run.slices);
	if (!output_close(&run.output) && succeeded && errno != EPIPE)
		return cannot_write(line, error);
	if (succeeded && line->output && !line->quiet && isatty(STDERR_FILENO))
		complain("wrote %s, as %s", line->output, line->export.format->name);
	return succeeded;
}
