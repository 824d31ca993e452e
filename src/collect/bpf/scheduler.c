/* Loads the scheduler collector, and ends its ticks. */
#include "collect/bpf/scheduler.h"

#include "bpf/kwork.h"
#include "bpf/numa_pages.h"
#include "bpf/per_cpu.h"
#include "bpf/tasks.h"
#include "collect/bpf/scheduler_load.h"
#include "collect/bpf/wait_records.h"

#include "bpf/scheduler.skel.h"

static bool prepare_sweeps(struct scheduler_collector *scheduler, struct error *error)
{
	struct collector *collector = &scheduler->collector;
	const struct bpf_program *program = scheduler->skeleton->progs.sweep_iterator;
	struct context *ctx = collector->ctx;

	scheduler->sampled = (struct sampled_tasks){ .ctx = ctx,
						     .aggregator = collector->aggregator,
						     .futexes = &scheduler->futexes,
						     .control = collector->tables.control };
	scheduler->sweeps.control = &scheduler->skeleton->bss->sweep_control;
	ctx->governor.cannot_sweep = !bpf_program__autoload(program);
	if (ctx->governor.cannot_sweep && ctx->options.overhead.share)
		context_warn(ctx,
			     "pxtop may cost more than --overhead allows: to detach its hooks, it "
			     "needs CONFIG_SCHED_INFO=y and CONFIG_FAIR_GROUP_SCHED=y");
	if (ctx->governor.cannot_sweep)
		return true;
	scheduler->sweeps.iterator =
		programs_keep(&collector->programs, bpf_program__attach_iter(program, NULL));
	ctx->governor.bursts.sweeper =
		(struct sweeper){ .sweep = sweeps_run, .context = &scheduler->sweeps };
	return scheduler->sweeps.iterator || programs_fail(error, "attach");
}

static bool load(struct collector *collector, struct error *error)
{
	struct scheduler_collector *scheduler = (void *)collector;
	struct context *ctx = collector->ctx;

	if (!context_mark_targets(ctx, error) ||
	    !scheduler_load(collector, &scheduler->skeleton, &scheduler->iterator, error))
		return false;
	resolver_share_layouts(ctx->resolver,
			       bpf_map__fd(scheduler->skeleton->maps.shared_layouts));
	context_follow_processes(ctx, NULL);
	scheduler->sees_steal = accounts_for_steal(&ctx->features);
	scheduler->limits = &scheduler->skeleton->bss->iterator_control;
	scheduler->control = &scheduler->skeleton->bss->sched_control;
	scheduler->futexes.ctx = ctx;
	ctx->futex_classifier.sites = scheduler->skeleton->bss->futex_sites;
	ctx->recent_stacks.sender = collector;
	ctx->run_program =
		(struct run_program){ .scheduler = collector,
				      .fd = bpf_program__fd(scheduler->skeleton->progs.on_timer),
				      .budget = &scheduler->skeleton->bss->run_budget };
	ctx->surroundings = surroundings_create(ctx, collector->aggregator);
	/* Our sched_switch program takes over from kwork's. */
	ctx->sees_switches = true;
	hooks_remove_others(collector_hooks(collector), collector, HOOKS_OF_SWITCHES);
	return prepare_sweeps(scheduler, error);
}

static void begin(struct collector *collector)
{
	struct scheduler_collector *scheduler = (void *)collector;
	const struct context *ctx = collector->ctx;

	scheduler->control->futex_threshold_ns = ctx->locks ? ctx->lock_threshold_ns : UINT64_MAX;
	scheduler->control->all_since_ns =
		ctx->times_all_waits ? collector->tables.control->start_ns : 0;
	collector->aggregator->history.capabilities =
		CAN_SEE_WAKE_UPS | CAN_SEE_RUNS | (ctx->sees_interrupts ? CAN_SEE_INTERRUPTS : 0) |
		(scheduler->sees_steal ? CAN_SEE_STEAL : 0) |
		(target_is_machine(&ctx->target) ? SEES_WHOLE_MACHINE : 0);
	scheduler_walk_at_start(scheduler);
	futexes_find_holders(&scheduler->futexes, scheduler->limits->holders);
	if (ctx->times_all_waits || ctx->locks)
		surroundings_begin(ctx->surroundings);
}

/* Counts as overflow the waits of tasks whose flush at exit found the ring full. */
static void read_unflushed(struct scheduler_collector *scheduler)
{
	const struct counter_tables *tables = &scheduler->collector.tables;

	for (uint32_t index = 0; index < WAIT_CLASSES; index++) {
		struct wait_counter sum = { 0 }, *before = &scheduler->unflushed[index];

		for (uint32_t cpu = 0; cpu < tables->cpu_count; cpu++) {
			const struct sched_cpu *source =
				(const void *)counter_tables_cpu(tables, cpu);

			sum.count += source->unflushed[index].count;
			sum.total_ns += source->unflushed[index].total_ns;
			sum.runnable_ns += source->unflushed[index].runnable_ns;
		}
		if (scheduler->sampled.stage == SAMPLING_ALL_THREADS)
			*before = sum;
		aggregator_add_counted(
			scheduler->collector.aggregator,
			&(struct key){ .kind = state_of_class(index),
				       .hint = hint_of_class(index),
				       .overflow = 1 },
			&(struct counted_waits){ .count = sum.count - before->count,
						 .total_ns = sum.total_ns - before->total_ns,
						 .runnable_ns =
							 sum.runnable_ns - before->runnable_ns });
		*before = sum;
	}
}

static void read_futex_counter(void *context, const struct counter_slot *slot, uint32_t cpu)
{
	struct scheduler_collector *scheduler = context;

	(void)cpu;
	if (scheduler->sampled.stage == SAMPLING_NO_THREADS)
		futexes_add_counter(&scheduler->futexes, (const void *)slot);
}

static void flush(struct collector *collector, enum flush_mode mode)
{
	struct scheduler_collector *scheduler = (void *)collector;
	struct context *ctx = collector->ctx;

	runtime_reports_take(ctx);
	counter_tables_swap(&collector->tables, mode, read_futex_counter, scheduler);
	scheduler_walk_at_tick(scheduler, mode);
	task_table_end_tick(&scheduler->tasks);
	read_unflushed(scheduler);
	count_marking_failures(collector);
	if (ctx->sideband)
		collector->user_space_lost += sideband_take_losses(ctx->sideband);
}

/* Completes the lock view's tick, now that the holders of its futexes are known. */
static void finish(struct collector *collector)
{
	struct scheduler_collector *scheduler = (void *)collector;
	struct context *ctx = collector->ctx;
	uint32_t *holders = scheduler->limits->holders;
	uint64_t dropped = 0;

	futex_classifier_update(&ctx->futex_classifier);
	if (!ctx->times_all_waits)
		futex_classifier_retry_parked(&ctx->futex_classifier);
	surroundings_end_tick(ctx->surroundings);
	recent_stacks_sweep(&ctx->recent_stacks, collector->aggregator->tick.end_ns);
	gil_holders_sweep(&scheduler->gil_holders, collector->aggregator->tick.end_ns);
	loop_turns_end_tick(&scheduler->turns, &collector->aggregator->tick);
	runtime_reports_end_tick(ctx);
	if (!ctx->locks)
		return;
	futexes_find_holders(&scheduler->futexes, holders);
	/* The programs time the waits of these owners, even if they time no others. */
	map_for_each(const struct open_wait, open_wait, &ctx->locks->history.open_waits) {
		if (!open_wait->end_ns && open_wait->key.culprit.tid)
			holders[open_wait->key.culprit.tid % HOLDER_SLOTS] =
				open_wait->key.culprit.tid;
	}
	futexes_end_tick(&scheduler->futexes, ctx->lock_threshold_ns);
	for (uint32_t cpu = 0; cpu < collector->tables.cpu_count; cpu++)
		dropped += ((const struct sched_cpu *)counter_tables_cpu(&collector->tables, cpu))
				   ->futex_direct_dropped;
	ctx->locks->tick.losses.direct_dropped += dropped - scheduler->futex_direct_dropped;
	scheduler->futex_direct_dropped = dropped;
	scheduler->control->futex_threshold_ns = ctx->lock_threshold_ns;
}

static void unload(struct collector *collector)
{
	struct scheduler_collector *scheduler = (void *)collector;

	collector->ctx->recent_stacks.sender = NULL;
	collector->ctx->run_program.scheduler = NULL;
	surroundings_destroy(collector->ctx->surroundings);
	collector->ctx->surroundings = NULL;
	collector->ctx->governor.bursts.sweeper = (struct sweeper){ 0 };
	sampled_tasks_clear(&scheduler->sampled);
	futexes_clear(&scheduler->futexes);
	gil_holders_clear(&scheduler->gil_holders);
	loop_turns_clear(&scheduler->turns);
	futex_classifier_clear(&collector->ctx->futex_classifier);
	task_table_clear(&scheduler->tasks);
	scheduler_bpf__destroy(scheduler->skeleton);
}

const struct collector_type scheduler_collector = {
	.size = sizeof(struct scheduler_collector),
	.tracepoints = (const char *const[]){ "sched:sched_switch", "sched:sched_waking",
					      "task:task_newtask", NULL },
	.load = load,
	.begin = begin,
	.read_record = scheduler_read_record,
	.flush = flush,
	.finish = finish,
	.unload = unload,
};
