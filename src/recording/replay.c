/* Plays a recording into aggregators. */
#include "recording/replay.h"

#include "base/units.h"
#include "collect/perf/observer.h"
#include "recording/codec.h"
#include "recording/tick_decoder.h"

/* Each of these bounds the memory that is tied up between two checkpoints. */
#define RECORDS_PER_CHECKPOINT (DIRECT_LIMIT / 4)
#define BACKLOG_LIMIT ((size_t)8 << 20)
#define PROCESS_EVENT_LIMIT 16384
#define SPARE_DIRECTS 8192

struct played_view {
	struct decoder *decoder;
	uint64_t threshold_ns; /* that was asked for */
	const char *waits;     /* what a warning calls them */
};

struct replay {
	struct recording *recording;
	struct context *ctx;
	struct progress progress;
	struct trace trace;
	VECTOR(struct played_view) views;
	struct window window;
	uint64_t time_ns;
	bool keeps_to_ticks;
	bool reaches_the_end;
};

/* Ticks have owners and futexes, but only the events are perf's, and can be chosen by CPU. */
static bool needs_events(const struct recording *recording, const struct context *ctx)
{
	if (!recording->tick_bounds.count)
		return true;
	return ctx && (ctx->options.perf_compatible || ctx->options.source == SOURCE_PERF ||
		       !cpu_lists_equal(&ctx->target.cpus, &recording->input.cpus));
}

struct view_content replay_find_content(const struct recording *recording,
					struct view_format format, const struct context *ctx)
{
	const struct recorded_view *ticks =
		recording_find_view(recording, format.codec, format.name);

	if (ticks && !(format.codec->has_events && needs_events(recording, ctx)))
		return (struct view_content){ .ticks = ticks };
	for (const struct decoder_type *const *type = format.decoders; type && *type; type++) {
		if ((*type)->suits(&recording->input))
			return (struct view_content){ .events = *type };
	}
	return (struct view_content){ 0 };
}

struct recorded_machine replay_describe_machine(const struct recording *recording)
{
	const struct recorded_kernel *kernel = &recording->input.file->kernel;
	bool has_user_stacks = recording->input.has_sums ||
			       switch_decoder.suits(&recording->input) ||
			       timer_decoder.suits(&recording->input);

	return (struct recorded_machine){ .kernel = kernel,
					  .written_ns = recording->written_ns,
					  .has_other_vdso = !has_user_stacks ||
							    !recorded_kernel_is_running(kernel) };
}

struct replay *replay_create(struct recording *recording, struct context *ctx,
			     const struct progress *progress)
{
	struct replay *replay = must_zalloc(sizeof(*replay));

	replay->recording = recording;
	replay->ctx = ctx;
	replay->progress = *progress;
	trace_init(&replay->trace, ctx, &recording->input.file->events, &recording->input);
	return replay;
}

void replay_destroy(struct replay *replay)
{
	if (!replay)
		return;
	trace_free(&replay->trace);
	vector_free(&replay->views);
	free(replay);
}

static void explain_absence(const struct recording *recording, const struct replayed_view *view,
			    struct error *error)
{
	scoped_buffer struct buffer events = { 0 };

	recording_list_events(recording, &events);
	if (recording->format_error.message[0])
		error_set(error, "%.60s cannot be decoded: %.420s", recording->input.file->path,
			  recording->format_error.message);
	else
		error_set(error,
			  "%.100s has nothing for this view: it holds %.250s. Record with: %s",
			  recording->input.file->path, buffer_text(&events), view->record_command);
}

const struct decoder *replay_add_view(struct replay *replay, const struct replayed_view *view,
				      struct error *error)
{
	const struct run_observer *observer = replay->ctx->options.observer;
	struct view_content content =
		replay_find_content(replay->recording, view->format, replay->ctx);
	struct played_view played = { .threshold_ns = view->threshold_ns,
				      .waits = view->format.name };

	/* kwork top needs only the switches between tasks, and its decoder says if they are
	 * missing. */
	if (observer && observer->see_switch)
		content = (struct view_content){ .events = &kwork_decoder };
	if (content.ticks)
		played.decoder = tick_decoder_add(&replay->trace, replay->recording, content.ticks,
						  view->aggregator, view->threshold_ns, error);
	else if (content.events)
		played.decoder =
			trace_add_decoder(&replay->trace, content.events, view->aggregator, error);
	else
		explain_absence(replay->recording, view, error);
	if (!played.decoder)
		return NULL;
	played.decoder->threshold_ns = view->keeps_spare_directs ? 0 : view->threshold_ns;
	if (content.ticks) {
		played.decoder->threshold_ns =
			MAX(played.decoder->threshold_ns, content.ticks->threshold_ns);
		replay->keeps_to_ticks = true;
	}
	if (view->format.codec && view->format.codec->waits)
		played.waits = view->format.codec->waits;

	vector_push(&replay->views, played);
	return played.decoder;
}

static void wait_for_names(struct replay *replay)
{
	bool is_named = resolver_finish(replay->ctx->resolver);

	context_warn_of_stalls(replay->ctx);
	if (!is_named)
		context_warn(replay->ctx,
			     "some stacks have no names: reading a recorded program's files hangs");
	replay->trace.process_events = 0;
}

static void checkpoint(struct replay *replay, uint64_t time_ns)
{
	struct resolver *resolver = replay->ctx->resolver;
	const struct order *order = &replay->recording->input.file->order;
	uint64_t named = resolver_finished(resolver);

	resolver_submit(resolver);
	if (replay->trace.wants_processes && !replay->recording->input.has_sums)
		resolver_add_event(resolver, &(struct process_event){ .kind = PROCESS_WATERMARK,
								      .time_ns = time_ns });
	if (replay->trace.process_events > PROCESS_EVENT_LIMIT ||
	    resolver_backlog(resolver) > BACKLOG_LIMIT)
		wait_for_names(replay);
	resolver_collect(resolver);
	trace_prune(&replay->trace);
	vector_for_each(view, &replay->views) {
		struct decoder *decoder = view->decoder;
		uint64_t floor_ns = aggregator_drop_short_directs(
			decoder->aggregator, SPARE_DIRECTS, view->threshold_ns);

		decoder->threshold_ns = MAX(decoder->threshold_ns, floor_ns);
		if (resolver_finished(resolver) != named)
			tick_resolve(&decoder->aggregator->tick);
	}
	if (replay->progress.report)
		replay->progress.report(replay->progress.context, "Reading", order->loaded_bytes,
					order->bytes);
}

static bool play(struct replay *replay, uint64_t until_ns, uint64_t tick_end_ns,
		 struct error *error)
{
	struct perf_file *file = replay->recording->input.file;
	struct perf_event *event;
	size_t count = 0;

	for (const void *record; (record = order_next(&file->order, until_ns));) {
		trace_read(&replay->trace, record);
		if (++count < RECORDS_PER_CHECKPOINT &&
		    resolver_backlog(replay->ctx->resolver) <= BACKLOG_LIMIT)
			continue;
		count = 0;
		checkpoint(replay, perf_peek(&file->events, record, &event));
	}
	if (file->order.read_errno)
		return fail(error,
			    "cannot read %.200s: it has changed or gone since it was opened: %s",
			    file->path, strerror(file->order.read_errno));
	if (until_ns == UINT64_MAX)
		trace_add_lost(&replay->trace, file->lost - file->lost_in_stream);
	trace_close_tick(&replay->trace, tick_end_ns);
	if (resolver_backlog(replay->ctx->resolver))
		wait_for_names(replay);
	vector_for_each(view, &replay->views)
		history_resolve(&view->decoder->aggregator->history);
	replay->time_ns = tick_end_ns;
	checkpoint(replay, tick_end_ns);
	return true;
}

/* The bounds of the recorded tick that holds this time, or of the nearest one. */
static struct window tick_around(const struct recording *recording, uint64_t time_ns)
{
	size_t end = CLAMP(vector_count_up_to(&recording->tick_bounds, time_ns), 1,
			   recording->tick_bounds.count - 1);

	return (struct window){ .start_ns = recording->tick_bounds.items[end - 1],
				.end_ns = recording->tick_bounds.items[end] };
}

static struct window whole_extent(const struct replay *replay)
{
	const struct perf_file *file = replay->recording->input.file;
	/* perf follows tasks for a while before it starts its other events. */
	uint64_t start_ns = file->first_sample_ns && !replay->recording->input.has_sums
				    ? file->first_sample_ns
				    : file->first_ns;
	struct window extent = { .start_ns = start_ns, .end_ns = MAX(file->last_ns, start_ns + 1) };

	if (replay->keeps_to_ticks) {
		extent.start_ns = MIN(extent.start_ns, tick_around(replay->recording, 0).start_ns);
		extent.end_ns = tick_around(replay->recording, UINT64_MAX).end_ns;
	}
	return extent;
}

bool replay_begin(struct replay *replay, struct window bounds, bool has_intervals,
		  struct window *window, struct error *error)
{
	const struct recording *recording = replay->recording;
	struct window extent = whole_extent(replay);

	*window = (struct window){ .start_ns = MAX(bounds.start_ns, extent.start_ns),
				   .end_ns = earlier_ns(bounds.end_ns, extent.end_ns) };
	if (window->start_ns >= window->end_ns)
		return fail(error, "--time lies outside %.200s, which runs from %s to %s",
			    recording->input.file->path, format_timestamp(extent.start_ns).text,
			    format_timestamp(extent.end_ns).text);
	if (replay->keeps_to_ticks) {
		window->start_ns =
			MIN(window->start_ns, tick_around(recording, window->start_ns).start_ns);
		window->end_ns = tick_around(recording, window->end_ns - 1).end_ns;
	}
	replay->window = *window;
	replay->time_ns = replay->trace.since_ns = window->start_ns;
	replay->trace.is_whole = !has_intervals && window->start_ns == extent.start_ns &&
				 window->end_ns == extent.end_ns;
	/* A tick that was cut off is not to be read. */
	replay->reaches_the_end =
		window->end_ns == extent.end_ns &&
		(!replay->keeps_to_ticks || !recording->input.file->damage.message[0]);
	vector_for_each(view, &replay->views)
		view->decoder->aggregator->tick.start_ns = extent.start_ns;
	if (window->start_ns == extent.start_ns)
		return true;
	if (!play(replay, window->start_ns, window->start_ns, error))
		return false;
	vector_for_each(view, &replay->views)
		history_forget(&view->decoder->aggregator->history,
			       (struct window){ .end_ns = window->start_ns });
	return true;
}

bool replay_advance(struct replay *replay, uint64_t *until_ns, struct error *error)
{
	if (replay->keeps_to_ticks && *until_ns < replay->window.end_ns) {
		struct window tick = tick_around(replay->recording, *until_ns);
		bool goes_back = *until_ns - tick.start_ns < tick.end_ns - *until_ns &&
				 tick.start_ns > replay->time_ns &&
				 tick.start_ns > replay->recording->tick_bounds.items[0];

		*until_ns = goes_back ? tick.start_ns : tick.end_ns;
	}
	*until_ns = MIN(*until_ns, replay->window.end_ns);
	return play(replay,
		    *until_ns == replay->window.end_ns && replay->reaches_the_end ? UINT64_MAX
										  : *until_ns,
		    *until_ns, error);
}

static bool names_a_cpu_below(const struct cpu_list *cpus, uint32_t end)
{
	for (uint32_t cpu = 0; cpu < MIN(end, CPU_LIMIT); cpu++) {
		if (cpu_list_has(cpus, cpu))
			return true;
	}
	return false;
}

void replay_warn(struct replay *replay)
{
	const struct recording *recording = replay->recording;
	const struct perf_file *file = recording->input.file;
	const char *nameless = replay->trace.needs_kernel_names
				       ? kernel_symbols_problem(replay->ctx->kernel_symbols)
				       : NULL;

	if (file->damage.message[0]) {
		context_warn(replay->ctx, "%.150s %.200s. What comes before that is shown%s",
			     file->path, file->damage.message,
			     recording->borrows_formats
				     ? ", by the running kernel's tracepoint formats"
				     : "");
	}
	if (replay->trace.tasks.filter && !replay->trace.tasks.has_matched &&
	    replay->time_ns == replay->window.end_ns)
		context_warn(replay->ctx,
			     "no wait in the recording is of a task that -p or --tid names");
	if (file->online_cpus && replay->ctx->target.cpus.count &&
	    !names_a_cpu_below(&replay->ctx->target.cpus, file->possible_cpus))
		context_warn(replay->ctx,
			     "the machine of the recording had none of the CPUs that -C names");
	if (nameless)
		context_warn(replay->ctx, "%s", nameless);
	vector_for_each(view, &replay->views) {
		const struct decoder_type *type = view->decoder->type;

		if (type->warn_at_end)
			type->warn_at_end(view->decoder);
		if (view->decoder->threshold_ns <= view->threshold_ns ||
		    replay->ctx->options.takes_any_threshold)
			continue;
		context_warn(replay->ctx,
			     "the recording lists short %s waits singly only from %s, its own "
			     "threshold. "
			     "Of shorter ones it has at most a sample",
			     view->waits, format_round_duration(view->decoder->threshold_ns).text);
	}
}
