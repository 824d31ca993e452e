/* Loads the scheduler programs, and takes the census of tasks at each tick. */
#include <errno.h>

#include "base/units.h"
#include "bpf/kwork.h"
#include "bpf/tasks.h"
#include "collect/bpf/futexes.h"
#include "collect/bpf/kernel_bugs.h"
#include "collect/bpf/paging.h"
#include "collect/bpf/per_cpu.h"
#include "collect/bpf/task_table.h"
#include "collect/bpf/wait_records.h"
#include "perf/refusal.h"

#include "base/pacer.h"
#include "bpf/scheduler.skel.h"

#define RING_BYTES (4U << 20)
#define EXACT_RING_BYTES (32U << 20)
#define SAMPLES_PER_RING 128
#define CROWD 64 /* threads that run in one tick */

/*
 * Stacks of open waits have their own budget. Waits that have lasted a tick may draw on a reserve,
 * so that every thread that was already blocked gets one.
 */
#define OPEN_STACKS_PER_SECOND 128
#define OPEN_STACK_RESERVE 32768

struct scheduler_collector {
	struct collector collector;
	struct scheduler_bpf *skeleton;
	struct bpf_link *census;
	uint32_t ring_bytes;
	struct task_table tasks;
	struct futexes futexes;
	uint64_t futex_directs_dropped;		    /* over all CPUs, at the last tick */
	struct wait_counter unburied[WAIT_CLASSES]; /* over all CPUs, at the last tick */
	enum flush_mode mode;
	bool has_last_counts;
	bool sees_steal;
	int64_t reserve;
	int64_t reserve_granted; /* to the current read */
};

static void attach_resume_kprobe(struct scheduler_collector *scheduler)
{
	struct context *ctx = scheduler->collector.ctx;
	scoped_buffer struct buffer function = { 0 };

	/* The compiler often renames it to finish_task_switch.isra.0. */
	if (!kernel_symbols_find_clone(ctx->kernel_symbols, "finish_task_switch", &function))
		buffer_puts(&function, "finish_task_switch.isra.0");
	scheduler->skeleton->bss->has_resume_hook =
		programs_keep(&scheduler->collector.programs,
			      bpf_program__attach_kprobe(scheduler->skeleton->progs.resume_kprobe,
							 false, buffer_text(&function)));
}

static void avoid_kernel_bugs(struct scheduler_collector *scheduler)
{
	struct context *ctx = scheduler->collector.ctx;

	if (!reading_user_memory_can_freeze(&ctx->features))
		return;
	scheduler->skeleton->rodata->settings.shuns_user_memory = true;
	context_warn(ctx,
		     "short waits and wakers will lack user stacks, so fewer locks are recognised: "
		     "on this kernel, copying one could freeze the machine. Use Linux 6.1.36, "
		     "6.3.10 or later, which have commit d319f344561d");
}

static void size_samples(struct scheduler_collector *scheduler)
{
	const struct context *ctx = scheduler->collector.ctx;
	struct scheduler_bpf *skeleton = scheduler->skeleton;
	uint32_t pages = (ctx->options.stack_bytes + USER_PAGE - 1) / USER_PAGE;

	skeleton->rodata->settings.user_pages = pages;
	skeleton->rodata->paging = paging_symbols_find();
	skeleton->rodata->cpu_count = ctx->cpu_count;
	bpf_map__set_max_entries(skeleton->maps.shared_kwork, ctx->cpu_count);
	bpf_map__set_max_entries(skeleton->maps.shared_works, WORK_SLOTS);
	bpf_map__set_max_entries(skeleton->maps.samples, 2 * ctx->cpu_count + 1);
	bpf_map__set_value_size(skeleton->maps.samples,
				(uint32_t)sizeof(struct user_sample) + (pages + 1) * USER_PAGE);
	scheduler->ring_bytes = ctx->options.exact ? EXACT_RING_BYTES : RING_BYTES;
	while (scheduler->ring_bytes < SAMPLES_PER_RING * pages * USER_PAGE)
		scheduler->ring_bytes *= 2;
}

static bool load(struct collector *collector, struct error *error)
{
	struct scheduler_collector *scheduler = (void *)collector;
	struct context *ctx = collector->ctx;

	if (!context_mark_targets(ctx, error))
		return false;

	struct scheduler_bpf *skeleton = scheduler->skeleton =
		scheduler_bpf__open_opts(core_types_options(&collector->programs.types));
	bool has_exit_tracepoint = has_tracepoint(&ctx->features, "sched:sched_exit_tp");
	/* Asked first, or libbpf would fall back on a tracefs kprobe, which outlives kill -9. */
	bool uses_kprobe = !has_exit_tracepoint && has_perf_kprobes();

	if (!skeleton)
		return programs_fail(error, "open");
	size_samples(scheduler);
	avoid_kernel_bugs(scheduler);
	skeleton->rodata->per_cpu = per_cpu_layout_of(ctx->features.btf);
	bpf_program__set_autoload(skeleton->progs.resume_tracepoint, has_exit_tracepoint);
	bpf_program__set_autoload(skeleton->progs.resume_kprobe, uses_kprobe);

	struct collector_parts parts = {
		COLLECTOR_PARTS(skeleton, cpus),
		.ring_bytes = scheduler->ring_bytes,
		.banks = skeleton->maps.banks,
		.bank_slots = bank_slots_for(ctx->cpu_count, 16384, 256, 4096),
		.bank_kinds = FUTEX_KINDS,
		.spare_slots = SPARE_SLOTS,
	};

	if (!collector_load(collector, &parts, error))
		return false;
	collector->banks.control = &skeleton->bss->control;
	scheduler->census = programs_keep(
		&collector->programs, bpf_program__attach_iter(skeleton->progs.sched_census, NULL));
	if (!scheduler->census)
		return programs_fail(error, "attach");
	skeleton->bss->has_resume_hook = has_exit_tracepoint;
	if (uses_kprobe)
		attach_resume_kprobe(scheduler);
	if (!skeleton->bss->has_resume_hook) {
		bool is_denied = uses_kprobe && (errno == EACCES || errno == EPERM);

		context_warn(ctx, "short waits will lack user stacks: %s%s",
			     is_denied ? "their kprobe was denied. "
				       : "they need the tracepoint sched_exit_tp, or a kprobe on "
					 "finish_task_switch (CONFIG_KPROBE_EVENTS=y)",
			     is_denied ? perf_denial_remedy() : "");
	}
	context_follow_processes(ctx, NULL);
	scheduler->sees_steal = accounts_for_steal(&ctx->features);
	scheduler->reserve = OPEN_STACK_RESERVE;
	scheduler->futexes.ctx = ctx;
	ctx->futex_verdicts.sites = skeleton->bss->futex_sites;
	ctx->recent_stacks.sender = collector;
	ctx->sees_switches = true;
	bpf_link__destroy(ctx->work_switch);
	ctx->work_switch = NULL;
	return true;
}

static void read_task(struct scheduler_collector *scheduler, const struct task_record *record,
		      uint64_t seen_ns)
{
	struct collector *collector = &scheduler->collector;
	struct wait wait = { .key = key_of_task(collector->ctx, &record->task),
			     .waiter = record->task.tid,
			     .start_ns = open_start_ns(record->open),
			     .end_ns = seen_ns,
			     .woken_ns = record->woken_ns,
			     .sites = record->sites | ANY_SITE,
			     .began_before_tracing = record->open & OPEN_BEFORE_TRACING };

	if (!scheduler->has_last_counts)
		task_table_update(&scheduler->tasks, record, wait.key, collector->aggregator);
	futexes_see_task(&scheduler->futexes, &record->task);
	if (!wait.start_ns)
		return;
	wait.key.kind = record->open & OPEN_STATE;
	wait.key.hint = record->hint;
	if (record->hint == HINT_FUTEX &&
	    futexes_know_holder(&scheduler->futexes, &record->task, &record->futex))
		wait.key.hint = HINT_FUTEX_LOCK;
	aggregator_add_open(collector->aggregator, &wait);
	futexes_add_wait(&scheduler->futexes, RECORD_OPEN, &wait, &record->task, &record->futex);
}

static void read_wait(struct scheduler_collector *scheduler, const struct wait_record *source,
		      struct wait *wait)
{
	struct collector *collector = &scheduler->collector;
	struct recent_stacks *recent = &collector->ctx->recent_stacks;
	struct futex_wait futex = { .identity = source->address,
				    .address = source->label.place,
				    .holder = source->label.holder,
				    .site = source->futex_site };
	bool overflows = wait->speaks_for_overflow;

	wait->key.hint = source->hint;
	wait->speaks_for_overflow = false;
	wait->timed_out = source->kind == RECORD_WAIT && source->type == STATE_SLEEPING &&
			  source->waker.context > CONTEXT_TASK;
	/* Without the kwork programs, an interrupt would pass for the task that it landed on. */
	if (collector->ctx->sees_interrupts)
		wait->key.culprit = culprit_of_record(recent, &source->waker, 0);
	feed_wait(collector->aggregator, source->kind, wait);
	futex_verdicts_add(&collector->ctx->futex_verdicts, source->futex_site, &wait->key);
	wait->speaks_for_overflow = overflows;
	wait->key.culprit = culprit_of_record(recent, &source->owner, 0);
	futexes_add_wait(&scheduler->futexes, source->kind, wait, &source->task, &futex);
	if (source->kind == RECORD_WAIT)
		recent_stacks_add(recent, source->task.tid, source->start_ns,
				  wait->key.stack
					  ? wait->key.stack
					  : aggregator_known_stack(collector->aggregator, wait));
}

static void read_record(struct collector *collector, const void *record, size_t size)
{
	const struct wait_record *source = record;
	struct wait wait;

	if (size >= sizeof(struct task_record) && *(const uint8_t *)record == RECORD_TASK) {
		read_task((void *)collector, record, 0);
	} else if (read_wait_record(collector, record, size, &wait)) {
		if (source->kind == RECORD_WAKER)
			recent_stacks_add(&collector->ctx->recent_stacks, source->task.tid,
					  source->start_ns, wait.key.stack);
		else
			read_wait((void *)collector, source, &wait);
		stack_release(wait.key.stack);
	}
}

/* Lets the next read of the iterator send as many stacks as the ring and resolver have room for. */
static void grant_stacks(struct scheduler_collector *scheduler)
{
	struct census_budget *budget = &scheduler->skeleton->bss->census;
	struct resolver *resolver = scheduler->collector.ctx->resolver;
	bool has_room = resolver_backlog(resolver) <= RESOLVER_BACKLOG_LIMIT / 4;

	if (!has_room && scheduler->mode != FLUSH_QUICK)
		has_room = resolver_wait(resolver, RESOLVER_BACKLOG_LIMIT / 8);
	if (!has_room)
		scheduler->mode = FLUSH_QUICK;
	scheduler->reserve -= scheduler->reserve_granted - budget->old_stacks;
	budget->old_stacks = scheduler->reserve_granted = has_room ? scheduler->reserve : 0;
	if (!has_room)
		budget->young_stacks = 0;
	budget->bytes = MIN(scheduler->ring_bytes / 4, RESOLVER_BACKLOG_LIMIT / 8);
}

static void read_census(void *context, const void *records, size_t size)
{
	struct scheduler_collector *scheduler = context;
	const struct task_record *record = records;
	uint64_t seen_ns = now_ns();

	/* A wait must be known as open before its stack or its end is read from the ring. */
	for (size_t i = 0; i < size / sizeof(*record); i++) {
		read_task(scheduler, &record[i], seen_ns);
		pacer_step();
	}
	collector_drain_all(&scheduler->collector);
	context_submit(scheduler->collector.ctx);
	grant_stacks(scheduler);
}

static void take_census(struct scheduler_collector *scheduler)
{
	collector_drain_all(&scheduler->collector);
	context_submit(scheduler->collector.ctx);
	grant_stacks(scheduler);
	scheduler->collector.own_lost += !run_iterator(scheduler->census, read_census, scheduler);
}

/* Opens a wait for each blocked task. With no stacks this is quick, so few wake up unnoticed. */
static void begin(struct collector *collector)
{
	struct scheduler_collector *scheduler = (void *)collector;
	const struct context *ctx = collector->ctx;
	struct scheduler_bpf__bss *shared = scheduler->skeleton->bss;

	shared->sched_control.futex_threshold_ns = ctx->locks ? ctx->lock_threshold_ns : UINT64_MAX;
	shared->sched_control.all_since_ns = ctx->times_all_waits ? shared->control.start_ns : 0;
	shared->census.since_ns = shared->census.until_ns = shared->control.start_ns;
	collector->aggregator->history.capabilities =
		CAN_SEE_WAKE_UPS | CAN_SEE_RUNS | (ctx->sees_interrupts ? CAN_SEE_INTERRUPTS : 0) |
		(scheduler->sees_steal ? CAN_SEE_STEAL : 0);
	take_census(scheduler);
	futexes_find_holders(&scheduler->futexes, shared->census.holders);
}

static void read_unburied(struct scheduler_collector *scheduler)
{
	const struct banks *banks = &scheduler->collector.banks;

	for (uint32_t index = 0; index < WAIT_CLASSES; index++) {
		struct wait_counter sum = { 0 }, *before = &scheduler->unburied[index];

		for (uint32_t cpu = 0; cpu < banks->cpu_count; cpu++) {
			const struct sched_cpu *source = (const void *)banks_cpu(banks, cpu);

			sum.count += source->unburied[index].count;
			sum.total_ns += source->unburied[index].total_ns;
			sum.runnable_ns += source->unburied[index].runnable_ns;
		}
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

static void read_futex_counter(void *context, const struct bank_slot *slot, uint32_t cpu)
{
	(void)cpu;
	futexes_add_counter(context, (const void *)slot);
}

/* A census that takes stacks is slow, and the counters would run on past the end meanwhile. */
static void take_last_counts(struct scheduler_collector *scheduler)
{
	struct census_budget *budget = &scheduler->skeleton->bss->census;

	scheduler->mode = FLUSH_QUICK;
	budget->young_stacks = 0;
	budget->old_before_ns = 0;
	take_census(scheduler);
	scheduler->has_last_counts = true;
}

static void flush(struct collector *collector, enum flush_mode mode)
{
	struct scheduler_collector *scheduler = (void *)collector;
	struct census_budget *budget = &scheduler->skeleton->bss->census;
	const struct tick *tick = &collector->aggregator->tick;
	struct context *ctx = collector->ctx;
	int64_t earned = (int64_t)((tick->end_ns - tick->start_ns) * OPEN_STACKS_PER_SECOND /
				   NS_PER_SECOND) +
			 1;

	scheduler->reserve = MIN(scheduler->reserve + earned, OPEN_STACK_RESERVE);
	if (ctx->options.exact)
		scheduler->reserve = INT32_MAX;
	banks_swap(&collector->banks, mode, read_futex_counter, &scheduler->futexes);
	budget->since_ns = tick->start_ns;
	budget->until_ns = tick->end_ns;
	if (mode == FLUSH_FINAL)
		take_last_counts(scheduler);
	budget->young_stacks = earned;
	scheduler->mode = mode;
	budget->old_before_ns =
		mode == FLUSH_FINAL || ctx->options.exact ? UINT64_MAX : tick->start_ns;
	take_census(scheduler);
	scheduler->skeleton->bss->sched_control.is_crowded = scheduler->tasks.active_count >= CROWD;
	task_table_end_tick(&scheduler->tasks);
	read_unburied(scheduler);
	count_marking_failures(collector);
	if (ctx->sideband)
		collector->own_lost += sideband_take_losses(ctx->sideband);
}

static void finish(struct collector *collector)
{
	struct scheduler_collector *scheduler = (void *)collector;
	struct context *ctx = collector->ctx;
	uint32_t *holders = scheduler->skeleton->bss->census.holders;
	uint64_t dropped = 0;

	futex_verdicts_update(&ctx->futex_verdicts);
	if (!ctx->times_all_waits)
		futex_verdicts_retry_parked(&ctx->futex_verdicts);
	recent_stacks_sweep(&ctx->recent_stacks, collector->aggregator->tick.end_ns);
	if (!ctx->locks)
		return;
	futexes_find_holders(&scheduler->futexes, holders);
	map_for_each(const struct open_wait, open_wait, &ctx->locks->history.open_waits) {
		if (!open_wait->end_ns && open_wait->key.culprit.tid)
			holders[open_wait->key.culprit.tid % HOLDER_SLOTS] =
				open_wait->key.culprit.tid;
	}
	futexes_end_tick(&scheduler->futexes, ctx->lock_threshold_ns);
	for (uint32_t cpu = 0; cpu < collector->banks.cpu_count; cpu++)
		dropped += ((const struct sched_cpu *)banks_cpu(&collector->banks, cpu))
				   ->futex_directs_dropped;
	ctx->locks->tick.losses.direct_dropped += dropped - scheduler->futex_directs_dropped;
	scheduler->futex_directs_dropped = dropped;
	scheduler->skeleton->bss->sched_control.futex_threshold_ns = ctx->lock_threshold_ns;
}

static void unload(struct collector *collector)
{
	struct scheduler_collector *scheduler = (void *)collector;

	collector->ctx->recent_stacks.sender = NULL;
	futexes_clear(&scheduler->futexes);
	futex_verdicts_clear(&collector->ctx->futex_verdicts);
	task_table_clear(&scheduler->tasks);
	scheduler_bpf__destroy(scheduler->skeleton);
}

const struct collector_type scheduler_collector = {
	.size = sizeof(struct scheduler_collector),
	.tracepoints = (const char *const[]){ "sched:sched_switch", "sched:sched_waking",
					      "task:task_newtask", NULL },
	.load = load,
	.begin = begin,
	.read_record = read_record,
	.flush = flush,
	.finish = finish,
	.unload = unload,
};
