/*
 * A snapshot as a timeline for Perfetto. Its slices are the direct events, which are seldom all
 * that happened, so a track at the top says how much of each view they are.
 */
#include <inttypes.h>

#include "export/caveats.h"
#include "export/perfetto/events.h"

struct trace_writer {
	struct perfetto_writer perfetto;
	const struct snapshot *snapshot;
};

/* Writes a slice on one of pxtop's own tracks, with what has been added to the next event. */
static void write_banner(struct trace_writer *writer, const char *track_name, const char *text,
			 struct window span)
{
	struct perfetto_writer *perfetto = &writer->perfetto;
	track_id first = perfetto_named_track(perfetto, 0, track_name);
	track_id track =
		perfetto_take_lane(perfetto, first, 0, track_name, span.start_ns, span.end_ns);

	perfetto_set_name(perfetto, "pxtop", text);
	perfetto_write_event(perfetto, EVENT_SLICE_BEGIN, track, span.start_ns);
	perfetto_write_event(perfetto, EVENT_SLICE_END, track, span.end_ns);
}

static void write_note(struct trace_writer *writer, const char *text)
{
	write_banner(writer, "About this trace", text, writer->snapshot->window);
}

static void write_introduction(struct trace_writer *writer)
{
	const struct snapshot *snapshot = writer->snapshot;
	scoped_buffer struct buffer text = { 0 };
	word_list caveats = { 0 };

	buffer_printf(&text, "%s, ", snapshot->subject);
	snapshot_describe_time(snapshot, &text);
	write_note(writer, text.bytes);
	snapshot_list_caveats(snapshot, &caveats);
	vector_for_each(caveat, &caveats)
		write_note(writer, *caveat);
	words_free(&caveats);
}

static void write_coverage(struct trace_writer *writer, const struct view_snapshot *shown,
			   struct drawn_events drawn)
{
	const struct stats *all = &shown->table.summary.stats;
	uint64_t count = MAX(all->count + all->carried_over, drawn.count);
	double share = all->total_ns ? (double)drawn.total_ns / (double)all->total_ns : 1;
	scoped_buffer struct buffer text = { 0 };

	buffer_printf(&text, "%s: %zu of %s %s are drawn, with %.1f%% of their time.",
		      shown->view->name, drawn.count,
		      all->summed ? "the" : short_text_printf("%" PRIu64, count).text,
		      shown->view->words.events, 100 * MIN(share, 1));
	if (shown->data->threshold_ns)
		buffer_printf(&text, " Those under %s are not.",
			      format_round_duration(shown->data->threshold_ns).text);
	if (shown->table.losses.direct_dropped)
		buffer_printf(&text, " There was no room for %" PRIu64 " others.",
			      shown->table.losses.direct_dropped);
	if (drawn.count < count && shown->view->source.lists_every_thread)
		buffer_puts(&text, " So a gap in a thread's track may hide waits.");
	write_note(writer, text.bytes);
}

static void write_finding(struct trace_writer *writer, const struct finding *finding)
{
	struct perfetto_writer *perfetto = &writer->perfetto;
	word_list path = { 0 };

	vector_for_each(hop, &finding->path)
		vector_push(&path, must_asprintf("%s: %s", hop->name ? hop->name : "unknown",
						 hop->evidence ? hop->evidence : ""));
	perfetto_add_text(perfetto, "kind", finding_kind_name(finding->kind));
	perfetto_add_lines(perfetto, "path", &path);
	if (finding->advice)
		perfetto_add_text(perfetto, "advice", finding->advice);
	write_banner(writer, "Findings", finding->text, writer->snapshot->window);
	words_free(&path);
}

/* The finding's text tells of only one of them, so it is no name for the others. */
static void write_stalls(struct trace_writer *writer, const struct finding *finding)
{
	scoped_free char *name = must_asprintf(
		"stall: %s", finding->object ? finding->object : finding_kind_name(finding->kind));

	vector_for_each(occurrence, &finding->occurrences) {
		if (!window_overlap_ns(occurrence_window(occurrence), writer->snapshot->window))
			continue;
		perfetto_add_text(&writer->perfetto, "finding", finding->text);
		write_banner(writer, "Stalls", name, occurrence_window(occurrence));
	}
}

static void write_findings(struct trace_writer *writer)
{
	const struct snapshot *snapshot = writer->snapshot;

	write_banner(writer, "Findings", snapshot->findings.verdict, snapshot->window);
	vector_for_each(finding, &snapshot->findings.list) {
		write_finding(writer, finding);
		if (finding->is_stall)
			write_stalls(writer, finding);
	}
}

static char *name_load(const struct view *view)
{
	if (view->count_unit)
		return must_asprintf("%s load (%s/s)", view->name, view->count_unit);
	if (view->source.is_machine_wide)
		return must_asprintf("%s load (CPUs)", view->name);
	return must_asprintf("%s load (threads)", view->name);
}

/* Unlike the slices, it covers all of the view's time. */
static void write_load(struct trace_writer *writer, const struct view *view)
{
	const struct snapshot *snapshot = writer->snapshot;
	struct perfetto_writer *perfetto = &writer->perfetto;
	scoped_free char *name = name_load(view);
	track_id track =
		perfetto_counter_track(perfetto, perfetto_named_track(perfetto, 0, "Load"), name);

	vector_for_each(slice, snapshot->slices) {
		double load = slice->peaks[view_index(view)];

		if (!window_overlap_ns(slice->window, snapshot->window))
			continue;
		perfetto_set_counter(perfetto, view->count_unit ? load * NS_PER_SECOND : load);
		perfetto_write_event(perfetto, EVENT_COUNTER, track, slice->window.start_ns);
	}
}

static void write_trace(FILE *out, const struct snapshot *snapshot,
			const struct export_options *options)
{
	struct trace_writer writer = { .perfetto.out = out, .snapshot = snapshot };

	write_introduction(&writer);
	if (snapshot->has_findings)
		write_findings(&writer);
	for (size_t i = 0; i < snapshot->view_count; i++)
		trace_name_threads(&writer.perfetto, &snapshot->views[i]);
	for (size_t i = 0; i < snapshot->view_count; i++) {
		const struct view_snapshot *shown = &snapshot->views[i];

		if (shown->unavailable)
			continue;
		write_load(&writer, shown->view);
		if (view_lists_events(shown->view))
			write_coverage(
				&writer, shown,
				trace_write_events(&writer.perfetto, snapshot, shown, options));
	}
	perfetto_writer_free(&writer.perfetto);
}

const struct format trace_format = {
	.name = "trace",
	.extension = ".pftrace",
	.other_extension = ".trace",
	.write = write_trace,
	.shows_findings = true,
	.stands_alone = true,
	.needs_file = true,
	.has_timeline = true,
	.is_of_events = true,
};
