/* Feeds one decoder from perf mmap pages, in order of time. */
#include "collect/perf/perf_source.h"

#include "base/units.h"
#include "collect/perf/target.h"
#include "perf/merge.h"

struct perf_source {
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
static void read_until(struct perf_source *perf, uint64_t until_ns)
{
	struct evlist *evlist = perf->evlist;

	evlist_acknowledge(evlist);
	for (uint32_t cpu = 0; cpu < evlist->cpu_count; cpu++) {
		struct buffer records = { 0 };

		evlist_drain(evlist, cpu, &records);
		if (records.size)
			merger_add(&perf->merger, &evlist->events, &records, perf->batches++);
	}
	/* The resolver must know of a new mapping before it reuses the name of a chain. */
	context_submit(perf->ctx);
	for (const struct merge_position *next;
	     (next = merger_peek(&perf->merger)) && next->time_ns <= until_ns;)
		trace_read(&perf->trace, merger_take(&perf->merger));
}

static void drain(struct source *source)
{
	read_until((void *)source, now_ns());
}

static void begin(struct source *source, uint64_t start_ns)
{
	struct perf_source *perf = (void *)source;

	evlist_start(perf->evlist);
	perf->trace.since_ns = now_ns();
	if (perf->decoder->type->add_existing_tasks)
		perf->decoder->type->add_existing_tasks(perf->decoder, &perf->target.tasks,
							start_ns);
}

static void set_threshold(struct source *source, uint64_t threshold_ns)
{
	((struct perf_source *)source)->decoder->threshold_ns = threshold_ns;
}

/* A loss ends every open wait, so /proc must say which tasks still sleep. */
static void add_tasks_after_loss(struct perf_source *perf, uint64_t now)
{
	proc_task_list tasks = { 0 };

	proc_tasks_read(&tasks, &perf->ctx->target);
	perf->decoder->type->add_existing_tasks(perf->decoder, &tasks, now);
	vector_free(&tasks);
}

static void tick(struct source *source, uint64_t end_ns, enum flush_mode mode)
{
	struct perf_source *perf = (void *)source;
	struct trace *trace = &perf->trace;

	read_until(perf, end_ns);
	/* The kernel counts a loss only in the next record, and none may come. */
	if (mode == FLUSH_FINAL) {
		evlist_stop(perf->evlist);

		uint64_t lost = evlist_lost(perf->evlist);

		trace_add_lost(trace, lost - MIN(lost, trace->lost));
	}
	trace_close_tick(trace, end_ns);
	trace_prune(trace);
	trace_check_cpus(perf->ctx, perf->evlist);
	if (trace->has_lost && perf->decoder->type->add_existing_tasks)
		add_tasks_after_loss(perf, end_ns);
	trace->has_lost = false;
}

static void destroy(struct source *source)
{
	struct perf_source *perf = (void *)source;

	merger_free(&perf->merger);
	trace_free(&perf->trace);
	trace_target_free(&perf->target);
	evlist_destroy(perf->evlist);
	free(perf);
}

static const struct source_type source_type = {
	.name = "perf",
	.begin = begin,
	.set_threshold = set_threshold,
	.drain = drain,
	.tick = tick,
	.destroy = destroy,
};

static bool open_events(struct perf_source *perf, const struct decoder_type *type,
			struct error *error)
{
	struct trace_target *target = &perf->target;
	bool follows_tasks = !type->is_machine_wide;

	if (follows_tasks && !trace_target_init(target, perf->ctx, error))
		return false;
	target->plan.target = &perf->ctx->target;
	target->plan.options = &perf->ctx->options;
	perf->evlist = evlist_create(0, error);
	if (!perf->evlist)
		return false;
	if (type->can_be_gated)
		trace_target_gate(target, perf->ctx, perf->evlist);
	if (follows_tasks && !trace_target_track(target, perf->evlist, TRACK_TASKS, error))
		return false;
	return type->open_events(perf->evlist, &target->plan, error);
}

struct source *perf_source_create(const struct decoder_type *type, struct context *ctx,
				  struct aggregator *aggregator, struct error *error)
{
	struct perf_source *perf = must_zalloc(sizeof(*perf));

	perf->ctx = ctx;
	perf->target.evlist.cgroup_fd = -1;
	if (open_events(perf, type, error)) {
		trace_init(&perf->trace, ctx, &perf->evlist->events, NULL);
		trace_target_introduce(&perf->target, &perf->trace.tasks);
		perf->decoder = trace_add_decoder(&perf->trace, type, aggregator, error);
	}
	if (!perf->decoder) {
		destroy(&perf->source);
		return NULL;
	}
	if (type->needs_user_stacks)
		context_follow_processes(ctx, &perf->target.tasks);
	perf->source = (struct source){ .type = &source_type, .fd = perf->evlist->epoll_fd };
	return &perf->source;
}
