/* Runs a session with no screen, and writes it to a perf.data file. */
#include "session/record.h"

#include <errno.h>
#include <inttypes.h>

#include "base/limits.h"
#include "base/units.h"
#include "dataset/playback.h"
#include "session/size_meter.h"

#define PATIENCE_NS (RESOLVER_STALL_MS * NS_PER_MS)

/* For a trace. These have been sent singly anyway, as samples, so they cost only their room. */
#define SHORT_WAITS_IN_TICK 2048

struct record_run {
	struct session *session;
	struct dataset *dataset;
	const struct command_line *line;
	const struct display *display;
	struct recorder *recorder;
	const char *path;
	struct size_meter meter;
	enum recorder_room room;
};

static bool add_view(struct recorder *recorder, struct view_data *data)
{
	if (view_recorded_as(data) & RECORDED_AS_EVENTS)
		return recorder_add_events(recorder, view_live_decoder(data->view), &data->problem);
	if (data->view->source.lists_every_thread)
		data->aggregator.short_wait_limit = SHORT_WAITS_IN_TICK;
	return data->source;
}

static bool add_views(const struct record_run *run, struct error *error)
{
	const view_list *named = &run->display->views;
	bool any_runs = run->line->record.samples_cpu && !named->count;

	vector_for_each(view, named)
		any_runs |= add_view(run->recorder, dataset_view(run->dataset, *view));
	if (!any_runs)
		return fail(error, "%s", dataset_view_problem(run->dataset, named->items[0]));
	vector_for_each(view, named) {
		const char *problem = dataset_view_problem(run->dataset, *view);

		if (problem)
			complain("%s is not recorded: %s", (*view)->name, problem);
	}
	return true;
}

static bool take_ticks(const struct record_run *run, uint64_t until_ns, struct error *error)
{
	vector_for_each(finding, &run->dataset->findings.list)
		recorder_add_finding(run->recorder, finding, view_name);
	finding_log_clear(&run->dataset->findings);

	bool taken = recorder_take_ticks(run->recorder, until_ns, error);

	/* Views that run only to help the others have histories too. */
	dataset_forget(run->dataset, until_ns);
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
	const struct command_line *line = run->line;
	uint64_t end_ns = line->duration_ns ? run->dataset->time_ns + line->duration_ns : 0;
	uint64_t taken_ns = run->dataset->time_ns;

	while ((run->room = recorder_room(recorder)) == ROOM_ENOUGH) {
		uint64_t due_ns = line->interval_ns ? run->dataset->time_ns + line->interval_ns : 0;
		uint32_t events = session_wait(
			session, session_next_tick_ns(session, earlier_ns(due_ns, end_ns)));

		if ((events & (EVENT_STOP | EVENT_CHILD)) || (end_ns && now_ns() >= end_ns))
			break;
		if ((events & EVENT_RECORDING) && !recorder_drain(recorder, error))
			return false;
		if (events & EVENT_DEADLINE)
			session_tick(session, TICK_ROUTINE);
		if (!line->quiet)
			size_meter_show(&run->meter, recorder_bytes(recorder));

		bool is_resolved = session_is_resolved(session);

		if (run->dataset->time_ns - taken_ns <= (is_resolved ? 0 : PATIENCE_NS))
			continue;
		taken_ns = run->dataset->time_ns - (is_resolved ? 0 : PATIENCE_NS / 2);
		if (!is_resolved)
			context_warn(run->dataset->ctx,
				     "some stacks may have no names: naming them is "
				     "seconds behind, or a traced program's files hang");
		if (session_has_new_warnings(session))
			size_meter_clear(&run->meter);
		session_print_warnings(session);
		if (!take_ticks(run, taken_ns, error))
			return false;
	}
	recorder_stop(recorder);
	if (line->command && session_command(session)->ended && !session_command(session)->status)
		recorder_note_whole_run(recorder, line->command);
	session_tick(session, TICK_LAST);
	return take_ticks(run, run->dataset->time_ns, error);
}

/* A view's own samples are summed before they are written, so the file's count would mislead. */
static bool sums_samples(const struct record_run *run)
{
	for_each_view_data(data, run->dataset) {
		if (data->source && data->view->recording.sums_samples)
			return true;
	}
	return false;
}

static void report(const struct record_run *run, const struct recorder_totals *totals,
		   uint64_t duration_ns)
{
	scoped_buffer struct buffer text = { 0 };
	bool has_full_rings = totals->lost && run->room == ROOM_ENOUGH;

	if (totals->lost || totals->lost_in_ticks)
		complain("%" PRIu64 " events were lost. %s", totals->lost + totals->lost_in_ticks,
			 has_full_rings ? "Give -m more pages, or record less"
					: "pxtop info shows in which views");
	if (run->line->quiet)
		return;
	if (totals->summed_directs)
		complain("%" PRIu64 " waits that reached the threshold had no stack of their own, "
			 "so perf will see them only in sums. --exact takes every stack",
			 totals->summed_directs);
	buffer_printf(&text, "%.3f MB", (double)totals->bytes / 1e6);
	if (!sums_samples(run))
		buffer_printf(&text, ", %" PRIu64 " samples", totals->samples);
	complain("wrote %s: %s, in %s (%.1f MB/s)", run->path, buffer_text(&text),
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
	const struct command_line *line = run->line;
	struct recorder_totals totals;

	if (!add_views(run, error) || !recorder_begin(recorder, error))
		return false;
	if (line->verbosity)
		recorder_list_events(recorder);
	session_watch(session, recorder_fd(recorder), EVENT_RECORDING);
	session_print_warnings(session);
	if (!session_begin(session, error) || !recorder_publish(recorder, error))
		return false;
	if (!line->command && !line->duration_ns && !line->quiet)
		complain("recording to %s until Ctrl-C", run->path);
	size_meter_start(&run->meter, run->path, line->command);

	uint64_t start_ns = run->dataset->time_ns;
	bool is_written = follow(run, error) && recorder_finish(recorder, &totals, error);

	size_meter_clear(&run->meter);
	if (!is_written)
		return false;
	session_print_warnings(session);
	report(run, &totals, run->dataset->time_ns - start_ns);
	return check_room(run, error);
}

static void plan_view(struct recorder_plan *plan, struct view_data *data)
{
	uint32_t recorded_as = view_recorded_as(data);
	struct ticked_view ticked = { .name = data->view->name,
				      .codec = playback_format(data->view).codec,
				      .history = &data->aggregator.history,
				      .threshold_ns = data->threshold_ns,
				      .has_timer_samples =
					      data->view->recording.has_timer_samples };

	if ((recorded_as & RECORDED_AS_TICKS) && data->source)
		vector_push(&plan->views, ticked);
	if (recorded_as & RECORDED_AS_EVENTS)
		plan->needs_data_maps |= view_live_decoder(data->view)->needs_data_maps;
}

bool record_run(struct session *session, const struct command_line *line,
		const struct display *display, struct error *error)
{
	struct record_run run = { .session = session,
				  .dataset = session_dataset(session),
				  .line = line,
				  .display = display,
				  .path = line->output ? line->output : DEFAULT_RECORDING };
	struct recorder_plan plan = { .path = run.path, .options = &line->record };

	vector_for_each(view, &display->views)
		plan_view(&plan, dataset_view(run.dataset, *view));
	run.recorder = recorder_create(run.dataset->ctx, &plan, error);

	bool succeeded = run.recorder && record(&run, error);

	recorder_destroy(run.recorder);
	vector_free(&plan.views);
	return succeeded;
}
