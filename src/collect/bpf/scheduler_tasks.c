/* Walks the target's tasks at each tick, and rations the stacks that are taken of them. */
#include <math.h>

#include "base/pacer.h"
#include "base/units.h"
#include "collect/bpf/scheduler.h"
#include "collect/bpf/wait_records.h"

#define CROWD 64 /* if this many threads run in one tick, the stack budget doubles */

/*
 * Stacks of open waits have their own budget. Waits that began in this tick get the tick's share of
 * the rate. Older ones draw on a reserve, which is a large token bucket, so that every thread that
 * was already blocked gets a stack.
 */
#define OPEN_STACKS_PER_SECOND 128
#define OPEN_STACK_RESERVE 32768
/* What the hooks' token buckets give with no discount, with the stacks of wakers. */
#define HOOK_STACKS_PER_SECOND 480.0
#define BURSTS_SHARE_OF_STACKS 0.3

/* Lets the next read of the iterator send as many stacks as the ring and resolver have room for. */
static void limit_next_read(struct scheduler_collector *scheduler)
{
	struct iterator_control *limits = scheduler->limits;
	struct resolver *resolver = scheduler->collector.ctx->resolver;
	bool has_room = resolver_backlog(resolver) <= RESOLVER_BACKLOG_LIMIT / 4;

	if (!has_room && scheduler->mode != FLUSH_QUICK)
		has_room = resolver_wait(resolver, RESOLVER_BACKLOG_LIMIT / 8);
	if (!has_room)
		scheduler->mode = FLUSH_QUICK;
	/* The iterator counts old_stacks down, so the difference is what the last read used. */
	scheduler->reserve -= scheduler->reserve_granted - limits->old_stacks;
	scheduler->reserve_granted = has_room ? scheduler->reserve : 0;
	limits->old_stacks = scheduler->reserve_granted;
	if (!has_room)
		limits->young_stacks = 0;
	limits->bytes = MIN(scheduler->collector.ring_bytes / 4, RESOLVER_BACKLOG_LIMIT / 8);
}

static void prepare_read(struct scheduler_collector *scheduler)
{
	collector_drain_all(&scheduler->collector);
	context_submit(scheduler->collector.ctx);
	limit_next_read(scheduler);
}

static void read_task_records(void *context, const void *records, size_t size)
{
	struct scheduler_collector *scheduler = context;
	const struct task_record *record = records;
	uint64_t seen_ns = now_ns();

	/* A wait must be known as open before its stack or its end is read from the ring. */
	for (size_t i = 0; i < size / sizeof(*record); i++) {
		scheduler_read_task(scheduler, &record[i], seen_ns);
		pacer_step();
	}
	prepare_read(scheduler);
}

static void iterate_tasks(struct scheduler_collector *scheduler)
{
	prepare_read(scheduler);
	scheduler->collector.ctx->governor.target_threads = 0;
	if (!run_iterator(scheduler->iterator, read_task_records, scheduler))
		scheduler->collector.user_space_lost++;
}

/* Each thread passes from the hooks to task samples as the iterator comes to it. */
static void begin_sampling(struct scheduler_collector *scheduler)
{
	struct sampled_tasks *sampled = &scheduler->sampled;

	sampled->stage = SAMPLING_SOME_THREADS;
	sampled->since_ns = scheduler->collector.aggregator->tick.end_ns;
	prepare_read(scheduler);
	sweeps_prepare(&scheduler->sweeps, SAMPLE_FIRST);
	iterate_tasks(scheduler);
	collector_drain_all(&scheduler->collector);
	sampled->stage = SAMPLING_ALL_THREADS;
	task_table_clear(&scheduler->tasks);
}

/* The tick's own sweep. With SAMPLE_LAST, it hands each thread back to the hooks. */
static void sweep_tasks(struct scheduler_collector *scheduler, enum sample_role role)
{
	struct sampled_tasks *sampled = &scheduler->sampled;
	struct sweep_control *control = scheduler->sweeps.control;
	struct tick *tick = &scheduler->collector.aggregator->tick;

	prepare_read(scheduler);
	if (role == SAMPLE_LAST)
		sampled->stage = SAMPLING_SOME_THREADS;
	sampled->seen_count = 0;
	sweeps_prepare(&scheduler->sweeps, role);
	if (!run_iterator(scheduler->sweeps.iterator, read_task_records, scheduler) ||
	    control->has_lacked_room) {
		scheduler->collector.user_space_lost++;
		tick->losses.longest_gap_ns = window_length_ns(tick_window(tick));
	}
	sweeps_finish(&scheduler->sweeps);
	tick->losses.longest_gap_ns =
		MAX(tick->losses.longest_gap_ns, scheduler->sweeps.longest_gap_ns);
	scheduler->sweeps.longest_gap_ns = 0;
	control->has_lacked_room = false;
	collector_drain_all(&scheduler->collector);
	sampled_tasks_end_tick(sampled, control->is_varied);
	sampled->ctx->governor.target_threads = sampled->seen_count;
	if (role == SAMPLE_LAST)
		sampled_tasks_clear(sampled);
}

/* The token buckets of bpf/wait_end.bpf.h, or the sweeps, get the waits' half of the stacks. */
static void ration_stacks(struct scheduler_collector *scheduler)
{
	const struct context *ctx = scheduler->collector.ctx;
	const struct plan *plan = governor_plan(&ctx->governor);
	double for_hooks = plan->stacks_per_second / 2;
	int32_t shift = (scheduler->tasks.active_count >= CROWD) -
			(ctx->has_deep_stacks ? DEEP_STACK_SHIFT : 0);

	if (plan->bursting_groups) {
		for_hooks *= BURSTS_SHARE_OF_STACKS;
		sweeps_set_rate(&scheduler->sweeps, plan->stacks_per_second / 2 - for_hooks,
				ctx->governor.target_threads);
	}
	if (for_hooks)
		shift = MIN(shift, (int32_t)lround(log2(for_hooks / HOOK_STACKS_PER_SECOND)));
	scheduler->control->discount_shift = shift;
}

void scheduler_walk_at_start(struct scheduler_collector *scheduler)
{
	uint64_t start_ns = scheduler->collector.tables.control->start_ns;

	scheduler->reserve = OPEN_STACK_RESERVE;
	scheduler->limits->since_ns = start_ns;
	scheduler->limits->until_ns = start_ns;
	scheduler->sweeps.control->role = SAMPLE_ROUTINE;
	iterate_tasks(scheduler);
	ration_stacks(scheduler);
}

/*
 * Reads the final counters in a pass of their own. A pass that takes stacks is slow, and the
 * counters would run on past the end meanwhile.
 */
static void take_last_counts(struct scheduler_collector *scheduler)
{
	struct iterator_control *limits = scheduler->limits;

	scheduler->mode = FLUSH_QUICK;
	limits->young_stacks = 0;
	limits->old_before_ns = 0;
	iterate_tasks(scheduler);
	scheduler->has_last_counts = true;
}

/* For the waits that began in this tick, and are open at its end. */
static int64_t earn_open_stacks(const struct scheduler_collector *scheduler)
{
	double limit = governor_plan(&scheduler->collector.ctx->governor)->stacks_per_second / 4;
	uint64_t rate =
		limit ? MIN((uint64_t)limit, OPEN_STACKS_PER_SECOND) : OPEN_STACKS_PER_SECOND;
	struct window tick = tick_window(&scheduler->collector.aggregator->tick);

	return (int64_t)(window_length_ns(tick) * rate / NS_PER_SECOND) + 1;
}

void scheduler_walk_at_tick(struct scheduler_collector *scheduler, enum flush_mode mode)
{
	struct collector *collector = &scheduler->collector;
	struct iterator_control *limits = scheduler->limits;
	const struct tick *tick = &collector->aggregator->tick;
	const struct context *ctx = collector->ctx;
	int64_t earned = earn_open_stacks(scheduler);
	bool was_sampled = scheduler->sampled.stage == SAMPLING_ALL_THREADS;
	bool will_be_sampled = governor_plan(&ctx->governor)->bursting_groups;

	scheduler->reserve = MIN(scheduler->reserve + earned, OPEN_STACK_RESERVE);
	if (ctx->options.exact)
		scheduler->reserve = INT32_MAX;
	limits->since_ns = tick->start_ns;
	limits->until_ns = tick->end_ns;
	scheduler->sweeps.control->role = SAMPLE_ROUTINE;
	if (mode == FLUSH_FINAL && !was_sampled)
		take_last_counts(scheduler);
	limits->young_stacks = earned;
	scheduler->mode = mode;
	limits->old_before_ns =
		mode == FLUSH_FINAL || ctx->options.exact ? UINT64_MAX : tick->start_ns;
	if (was_sampled)
		sweep_tasks(scheduler, will_be_sampled ? SAMPLE_AT_TICK : SAMPLE_LAST);
	else if (will_be_sampled && mode != FLUSH_FINAL)
		begin_sampling(scheduler);
	else
		iterate_tasks(scheduler);
	ration_stacks(scheduler);
}
