/* Feeds one decoder from perf mmap pages, in order of time. */
#include "collect/perf/tracer.h"

#include "base/units.h"
#include "collect/perf/target.h"
#include "perf/merge.h"

struct tracer {
	struct source source;
	struct context *ctx;
	struct evlist *evlist;
	struct trace_target target;
	struct trace trace;
	struct decoder *decoder;
	struct merger merger;
	uint64_t batches;
};

/*
 * If a record's time is before the rings are read, whatever caused it has been written too, on
 * whichever CPU. A later record has no such promise, and stays in the merger until the next call.
 */
static void read_until(struct tracer *tracer, uint64_t until_ns)
{
	struct evlist *evlist = tracer->evlist;

	evlist_acknowledge(evlist);
	for (uint32_t cpu = 0; cpu < evlist->cpu_count; cpu++) {
		struct buffer records = { 0 };

		evlist_drain(evlist, cpu, &records);
		if (records.size)
			merger_add(&tracer->merger, &evlist->events, &records, tracer->batches++);
	}
	/* The resolver must know of a new mapping before it reuses the name of a chain. */
	context_submit(tracer->ctx);
	for (const struct merge_position *next;
	     (next = merger_peek(&tracer->merger)) && next->time_ns <= until_ns;)
		trace_read(&tracer->trace, merger_take(&tracer->merger));
}

static void drain(struct source *source)
{
	read_until((void *)source, now_ns());
}

static void begin(struct source *source, uint64_t start_ns)
{
	struct tracer *tracer = (void *)source;

	evlist_start(tracer->evlist);
	tracer->trace.since_ns = now_ns();
	if (tracer->decoder->type->add_existing_tasks)
		tracer->decoder->type->add_existing_tasks(tracer->decoder, &tracer->target.tasks,
							  start_ns);
}

static void set_threshold(struct source *source, uint64_t threshold_ns)
{
	((struct tracer *)source)->decoder->threshold_ns = threshold_ns;
}

/* A loss ends every open wait, so /proc must say which tasks still sleep. */
static void add_tasks_after_loss(struct tracer *tracer, uint64_t now)
{
	proc_task_list tasks = { 0 };

	proc_tasks_read(&tasks, &tracer->ctx->target);
	tracer->decoder->type->add_existing_tasks(tracer->decoder, &tasks, now);
	vector_free(&tasks);
}

static void tick(struct source *source, uint64_t end_ns, enum flush_mode mode)
{
	struct tracer *tracer = (void *)source;
	struct trace *trace = &tracer->trace;

	read_until(tracer, end_ns);
	/* The kernel counts a loss only in the next record, and none may come. */
	if (mode == FLUSH_FINAL) {
		evlist_stop(tracer->evlist);

		uint64_t lost = evlist_lost(tracer->evlist);

		trace_add_lost(trace, lost - MIN(lost, trace->lost));
	}
	trace_close_tick(trace, end_ns);
	trace_sweep(trace);
	trace_check_cpus(tracer->ctx, tracer->evlist);
	if (trace->has_lost && tracer->decoder->type->add_existing_tasks)
		add_tasks_after_loss(tracer, end_ns);
	trace->has_lost = false;
}

static void destroy(struct source *source)
{
	struct tracer *tracer = (void *)source;

	merger_free(&tracer->merger);
	trace_free(&tracer->trace);
	trace_target_free(&tracer->target);
	evlist_destroy(tracer->evlist);
	free(tracer);
}

static const struct source_type perf_source = {
	.name = "perf",
	.begin = begin,
	.set_threshold = set_threshold,
	.drain = drain,
	.tick = tick,
	.destroy = destroy,
};

static bool open_events(struct tracer *tracer, const struct decoder_type *type, struct error *error)
{
	struct trace_target *target = &tracer->target;
	bool follows_tasks = !type->is_machine_wide;

	if (follows_tasks && !trace_target_init(target, tracer->ctx, error))
		return false;
	target->plan.target = &tracer->ctx->target;
	target->plan.options = &tracer->ctx->options;
	tracer->evlist = evlist_create(0, error);
	if (!tracer->evlist)
		return false;
	if (follows_tasks && !trace_target_track(target, tracer->evlist, TRACK_TASKS, error))
		return false;
	return type->open_events(tracer->evlist, &target->plan, error);
}

struct source *tracer_create(const struct decoder_type *type, struct context *ctx,
			     struct aggregator *aggregator, struct error *error)
{
	struct tracer *tracer = must_zalloc(sizeof(*tracer));

	tracer->ctx = ctx;
	tracer->target.evlist.cgroup_fd = -1;
	if (open_events(tracer, type, error)) {
		trace_init(&tracer->trace, ctx, &tracer->evlist->events, NULL);
		tracer->decoder = trace_add_decoder(&tracer->trace, type, aggregator, error);
	}
	if (!tracer->decoder) {
		destroy(&tracer->source);
		return NULL;
	}
	if (type->needs_user_stacks)
		context_follow_processes(ctx, &tracer->target.tasks);
	tracer->source = (struct source){ .type = &perf_source, .fd = tracer->evlist->epoll_fd };
	return &tracer->source;
}
