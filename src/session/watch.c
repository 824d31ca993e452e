/* Ticks, looks for what is new, and has both stored. */
#include "session/watch.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "dataset/store_playback.h"
#include "export/json_findings.h"
#include "recording/store/writer.h"
#include "report/dated_findings.h"
#include "session/output.h"

/* With these two, a tick is on the disk within 5 seconds of its start. */
#define LONGEST_TICK_NS (3 * NS_PER_SECOND)
#define PATIENCE_NS (500 * NS_PER_MS) /* for the names of its stacks */
/* Findings are sought in windows that are about so long. */
#define WINDOW_NS (5 * NS_PER_SECOND)
/* A finding is new if its cause has been in none for so long. */
#define NEW_AFTER_NS (10 * NS_PER_MINUTE)
#define CAUSE_LIMIT 4096
#define BACKLOG_LIMIT ((size_t)1 << 20)

struct watch {
	struct session *session;
	struct dataset *dataset;
	const struct command_line *line;
	const struct display *display;
	struct store_writer *writer;
	struct output output;
	struct map causes; /* from an identity to when it was last found, the oldest first */
	uint64_t searched_ns, stored_ns;
	struct finding_log stalls;  /* that have been told, and may lie in the next window */
	struct clock_anchor anchor; /* the latest that the writer has been given */
	size_t anchors;		    /* how many of the data set's have been looked at */
};

static void print_finding(struct watch *watch, const struct finding *finding)
{
	struct finding worded = finding_clone(finding);
	scoped_buffer struct buffer text = { 0 };
	scoped_buffer struct buffer safe = { 0 };
	FILE *out = watch->output.stream;

	dated_finding_describe(finding, WITH_DATE, &text);
	finding_copy(&worded.text, buffer_text(&text));
	text_append_safe(&safe, worded.text);
	/* A reader that has gone, or does not read, is no reason to stop recording. */
	if (sink_backlog(&watch->output.sink) < BACKLOG_LIMIT) {
		if (watch->line->export.format == &json_format)
			json_write_finding(out, &worded);
		else
			fputs(buffer_text(&safe), out);
		fputc('\n', out);
		output_end_snapshot(&watch->output);
	}
	finding_free(&worded);
}

/* Returns whether it is new. */
static bool note_cause(struct watch *watch, const struct finding *finding)
{
	uint64_t identity = finding_cause_identity(finding), now = watch->dataset->time_ns;
	bool is_new;
	uint64_t *found_ns =
		map_obtain(&watch->causes, &identity, sizeof(identity), sizeof(*found_ns), &is_new);

	is_new |= now - *found_ns > NEW_AFTER_NS;
	*found_ns = now;
	map_touch(&watch->causes, found_ns);
	if (watch->causes.count > CAUSE_LIMIT)
		map_remove(&watch->causes, map_first(&watch->causes));
	return is_new;
}

static void report(struct watch *watch, const struct finding *finding)
{
	/* It is among the machine's processes, but its waits are nobody's trouble. */
	if (finding->key.pid == (uint32_t)getpid())
		return;
	print_finding(watch, finding);
	store_writer_add_finding(watch->writer, finding);
}

static void report_stalls(struct watch *watch)
{
	vector_for_each(stall, &watch->dataset->findings.list) {
		report(watch, stall);
		finding_log_add(&watch->stalls, finding_clone(stall));
	}
	finding_log_clear(&watch->dataset->findings);
}

static bool is_mostly_stalls(const struct watch *watch, const struct finding *finding,
			     struct window window)
{
	uint64_t stalled_ns = 0;

	vector_for_each(stall, &watch->stalls.list) {
		if (finding_cause_identity(stall) == finding_cause_identity(finding))
			stalled_ns += dated_finding_total_ns(stall, window);
	}
	return finding->total_ns <= 2 * stalled_ns;
}

static void report_new_findings(struct watch *watch, struct window window)
{
	struct findings findings = { 0 };

	query_findings(watch->dataset, watch->display, window, &findings);
	vector_for_each(finding, &findings.list) {
		if (is_mostly_stalls(watch, finding, window) || !note_cause(watch, finding))
			continue;
		vector_push(&finding->occurrences,
			    (struct occurrence){
				    .time_ns = window.start_ns,
				    .wall_ns = dataset_wall_ns(watch->dataset, window.start_ns),
				    .total_ns = finding->total_ns });
		report(watch, finding);
	}
	findings_free(&findings);
	finding_log_forget(&watch->stalls, window.start_ns);
}

static void follow_clock(struct watch *watch)
{
	for (; watch->anchors < watch->dataset->anchors.count; watch->anchors++) {
		struct clock_anchor anchor = watch->dataset->anchors.items[watch->anchors];
		int64_t step_ns = clock_step_ns(watch->anchor, anchor);

		complain("the clock has stepped %s by %s, to %s. What is stored keeps its times",
			 step_ns > 0 ? "forward" : "back",
			 format_period((uint64_t)imaxabs(step_ns)).text,
			 format_wall_time(anchor.wall_ns, "%F %T").text);
		store_writer_step_clock(watch->writer, anchor);
		watch->anchor = anchor;
	}
}

/*
 * A window's findings are sought a tick late, and not while a stall is being judged. By then it is
 * known whether they are only stalls, which have been told.
 */
static void store_tick(struct watch *watch, bool is_last)
{
	struct dataset *dataset = watch->dataset;
	struct window window = { watch->searched_ns,
				 is_last ? dataset->time_ns : dataset->previous_time_ns };
	uint64_t least_ns = dataset->has_unjudged_stalls ? 2 * WINDOW_NS : WINDOW_NS;
	bool searches = window_length_ns(window) >= (is_last ? NS_PER_SECOND : least_ns);

	dataset_resolve(dataset);
	report_stalls(watch);
	if (searches)
		report_new_findings(watch, window);
	store_writer_add_ticks(watch->writer);
	watch->stored_ns = dataset->time_ns;
	follow_clock(watch);
	session_print_warnings(watch->session);
	if (!searches)
		return;
	store_writer_prepare_to_forget(watch->writer, window.end_ns);
	dataset_forget(dataset, window.end_ns);
	watch->searched_ns = window.end_ns;
}

static uint64_t next_deadline_ns(const struct watch *watch, uint64_t end_ns)
{
	uint64_t time_ns = watch->dataset->time_ns;
	uint64_t due_ns = earlier_ns(store_writer_due_ns(watch->writer), end_ns);

	if (watch->stored_ns != time_ns)
		return time_ns + PATIENCE_NS;
	return MIN(session_next_tick_ns(watch->session, due_ns), time_ns + LONGEST_TICK_NS);
}

static void follow(struct watch *watch)
{
	struct session *session = watch->session;
	uint64_t duration_ns = watch->line->duration_ns;
	uint64_t end_ns = duration_ns ? watch->dataset->time_ns + duration_ns : 0;

	for (;;) {
		uint32_t events = session_wait(session, next_deadline_ns(watch, end_ns));
		bool is_stored = watch->stored_ns == watch->dataset->time_ns;

		if ((events & (EVENT_STOP | EVENT_CHILD)) || (end_ns && now_ns() >= end_ns))
			break;
		if (is_stored && (events & EVENT_DEADLINE))
			session_tick(session, TICK_ROUTINE);
		if (watch->stored_ns != watch->dataset->time_ns &&
		    (session_is_resolved(session) || (!is_stored && (events & EVENT_DEADLINE))))
			store_tick(watch, false);
	}
	session_tick(session, TICK_LAST);
	store_tick(watch, true);
}

static ticked_views stored_views(struct dataset *dataset)
{
	ticked_views stored = { 0 };

	for_each_view_data(data, dataset) {
		const struct view *view = data->view;

		if (data->problem.message[0])
			complain("%s is not stored: %s", view->name, data->problem.message);
		if (data->source && store_codec_of(view))
			vector_push(&stored, store_view_of(data));
	}
	return stored;
}

static bool begin(struct watch *watch, struct error *error)
{
	if (!output_open(&watch->output, NULL, false))
		return fail(error, "cannot write to standard output: %s", strerror(errno));
	if (session_begin(watch->session, error))
		return true;
	output_close(&watch->output);
	return false;
}

bool watch_run(struct session *session, struct keeper *keeper, const struct command_line *line,
	       const struct display *display, struct error *error)
{
	struct dataset *dataset = session_dataset(session);
	struct watch watch = {
		.session = session, .dataset = dataset, .line = line, .display = display
	};

	if (!begin(&watch, error)) {
		keeper_close(keeper);
		return false;
	}

	struct store_run run = {
		.views = stored_views(dataset),
		.name_of = view_name,
		.arguments = line->record.arguments,
		.start = { dataset->time_ns, dataset_wall_ns(dataset, dataset->time_ns) },
	};

	watch.searched_ns = watch.stored_ns = dataset->time_ns;
	watch.anchor = run.start;
	watch.anchors = dataset->anchors.count;
	watch.writer = store_writer_create(keeper, &run);
	if (!line->quiet)
		complain("watching. To read: pxtop -i %s", line->watch.directory);
	follow(&watch);

	bool is_written = store_writer_finish(watch.writer);

	output_drain(&watch.output);
	output_close(&watch.output);
	vector_free(&run.views);
	map_clear(&watch.causes);
	finding_log_clear(&watch.stalls);
	return is_written ||
	       fail(error, "the end of the run is not in %.300s", line->watch.directory);
}
