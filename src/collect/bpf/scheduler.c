/*
 * The scheduler collector: reads bpf/scheduler.bpf.c. Its aggregator is the offcpu view's, and it
 * passes futex waits on to the lock view's through futexes.h. Waits arrive by three routes:
 *
 *   the ring            read_wait() gets a wait that was sampled, was reported open or is a
 *                       direct event, and gives it to both views
 *   the task iterator   read_task() gets a task's counters for offcpu, and its open wait for
 *                       both views. An exiting task sends the same record through the ring
 *   the counter tables  read_futex_counter() gets the lock view's counts, by futex and thread
 *
 * The ring also has the timer's samples, which go to the cpu view through run_sampler.h, and the
 * objects of waits, which go to surroundings.h.
 *
 * flush() reads the last two at each tick, and finish() then hands the lock view its single waits.
 */
#include <math.h>

#include "base/pacer.h"
#include "base/units.h"
#include "bpf/kwork.h"
#include "bpf/numa_pages.h"
#include "bpf/per_cpu.h"
#include "bpf/tasks.h"
#include "collect/bpf/futexes.h"
#include "collect/bpf/scheduler_load.h"
#include "collect/bpf/sweeps.h"
#include "collect/bpf/task_table.h"
#include "collect/bpf/wait_records.h"
#include "collect/runtimes/gil.h"
#include "collect/runtimes/turns.h"
#include "collect/samples/sampled_tasks.h"

#include "bpf/scheduler.skel.h"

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

struct scheduler_collector {
	struct collector collector;
	struct scheduler_bpf *skeleton;
	struct bpf_link *iterator;
	struct task_table tasks;
	struct sweeps sweeps;
	struct sampled_tasks sampled;
	struct futexes futexes;
	struct gil_holders gil_holders;
	struct loop_turns turns;
	uint64_t futex_direct_dropped;		     /* over all CPUs, at the last tick */
	struct wait_counter unflushed[WAIT_CLASSES]; /* over all CPUs, at the last tick */
	enum flush_mode mode;			     /* of the iterator's current run */
	bool has_last_counts; /* the counters of later task records are ignored */
	bool sees_steal;
	uint32_t thread_count;	 /* that the iterator's current run has found in the target */
	int64_t reserve;	 /* stacks left for older open waits */
	int64_t reserve_granted; /* to the current read */
};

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
	scheduler->reserve = OPEN_STACK_RESERVE;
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

/* `seen_ns` is when the task's wait, if it has one, was seen open. */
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

	collector->ctx->governor.target_threads += seen_ns && (record->open || record->on_cpu_ns);
	if (!scheduler->has_last_counts) {
		struct run_times run = task_table_update(&scheduler->tasks, record, wait.key,
							 collector->aggregator);

		run_sampler_add_time(collector->ctx->run_sampler, &wait.key,
				     run.on_cpu_ns - run.stolen_ns);
	}
	futexes_add_task(&scheduler->futexes, &record->task);
	goroutines_see_task(&collector->ctx->runtime_reports.goroutines, &wait.key);
	if (!wait.start_ns)
		return;
	wait.key.kind = record->open & OPEN_STATE;
	wait.key.hint = record->hint;
	/* A futex whose words name a live thread as their holder is taken for a lock. */
	if (record->hint == HINT_FUTEX &&
	    futexes_know_holder(&scheduler->futexes, &record->task, &record->futex))
		wait.key.hint = HINT_FUTEX_LOCK;
	aggregator_add_open(collector->aggregator, &wait);
	futexes_add_wait(&scheduler->futexes, RECORD_OPEN, &wait, &record->task, &record->futex);
}

/* The GIL has no owner that a wake-up could show. */
static struct culprit find_owner(struct scheduler_collector *scheduler,
				 const struct wait_record *source,
				 const struct runtime_sample *runtime, const struct wait *wait)
{
	struct context *ctx = scheduler->collector.ctx;
	struct culprit owner = culprit_of_record(&ctx->recent_stacks, &source->owner, 0);

	if (runtime &&
	    gil_is_awaited(runtime, source->label.address_or_id,
			   futex_classifier_kind(&ctx->futex_classifier, source->futex_site))) {
		owner = gil_holders_find(&scheduler->gil_holders, runtime, wait);
		run_sampler_blame_gil(ctx->run_sampler, owner.tid);
	}
	runtime_reports_name_culprit(&ctx->runtime_reports, &owner);
	return owner;
}

/* Between bursts, a wait that is seen stands for more than its own time. */
static struct wait_object *find_object(struct scheduler_collector *scheduler,
				       const struct wait_record *source, const struct wait *wait)
{
	struct context *ctx = scheduler->collector.ctx;
	uint64_t weight_ns =
		(uint64_t)((double)(wait->end_ns - wait->start_ns) / wait->probability);
	bool is_open = source->kind == RECORD_STACK;

	if (sampled_tasks_cover(&scheduler->sampled, source->task.tid)) {
		if (is_open)
			weight_ns = sampled_tasks_weight_ns(&scheduler->sampled, source);
		else
			weight_ns *= MAX(governor_plan(&ctx->governor)->slots, 1);
		is_open &= !weight_ns;
	}
	return surroundings_see_wait(ctx->surroundings, source, wait, is_open, weight_ns);
}

/* Gives a wait to offcpu with its waker as the culprit, and to the lock view with its owner. */
static void feed_views(struct scheduler_collector *scheduler, const struct wait_record *source,
		       struct wait wait, const struct culprit *owner)
{
	struct futex_wait futex = { .identity = source->address,
				    .address = source->label.address_or_id,
				    .holder = source->label.holder,
				    .site = source->futex_site };

	/* Only the lock view's counters have overflow slots. */
	wait.represents_overflow = false;
	feed_wait(scheduler->collector.aggregator, source->kind, &wait);
	wait.represents_overflow = source->overflow;
	wait.key.object = NULL;
	wait.key.culprit = *owner;
	futexes_add_wait(&scheduler->futexes, source->kind, &wait, &source->task, &futex);
}

static void read_wait(struct scheduler_collector *scheduler, const struct wait_record *source,
		      const struct runtime_sample *runtime, struct wait *wait)
{
	struct collector *collector = &scheduler->collector;
	struct context *ctx = collector->ctx;

	wait->key.hint = source->hint;
	/* The contexts after CONTEXT_TASK are interrupts. */
	wait->timed_out = source->kind == RECORD_WAIT && source->type == STATE_SLEEPING &&
			  source->waker.context > CONTEXT_TASK;
	/* Without the kwork programs, an interrupt would pass for the task that it landed on. */
	if (ctx->sees_interrupts)
		wait->key.culprit = culprit_of_record(&ctx->recent_stacks, &source->waker, 0);
	runtime_reports_name_culprit(&ctx->runtime_reports, &wait->key.culprit);
	futex_classifier_add(&ctx->futex_classifier, source->futex_site, &wait->key);
	wait->key.object = find_object(scheduler, source, wait);

	struct culprit owner = find_owner(scheduler, source, runtime, wait);

	if (sampled_tasks_cover(&scheduler->sampled, source->task.tid))
		sampled_tasks_see_wait(&scheduler->sampled, source, wait, &owner);
	else
		feed_views(scheduler, source, *wait, &owner);
	wait_object_assign(&wait->key.object, NULL);
	/* This task may be a lock's owner, and a later record may refer to this wait's stack. */
	if (source->kind == RECORD_WAIT) {
		struct stack *stack = wait->key.stack;

		if (hint_is_futex_lock(source->hint))
			futexes_add_hold(&scheduler->futexes, source->address, source->hold_ns);
		if (!stack)
			stack = aggregator_known_stack(collector->aggregator, wait);
		recent_stacks_add(&ctx->recent_stacks, source->task.tid, source->start_ns, stack);
	}
}

/* Reads a wait, a waker's stack or a timer's sample. */
static void read_sample(struct scheduler_collector *scheduler, const struct wait_record *source,
			size_t size)
{
	struct collector *collector = &scheduler->collector;
	const struct runtime_sample *runtime = runtime_sample_in(source, size);
	bool is_wait = source->kind != RECORD_RUN && source->kind != RECORD_WAKER;
	struct wait wait;

	if (!read_wait_record(collector, source, size, &wait))
		return;
	if (is_wait)
		read_wait(scheduler, source, runtime, &wait);
	else if (source->kind == RECORD_RUN)
		run_sampler_add_sample(collector->ctx->run_sampler, source, &wait,
				       runtime && runtime->kind == LAYOUT_OF_PYTHON &&
					       runtime->python.holds_gil);
	else
		recent_stacks_add(&collector->ctx->recent_stacks, source->task.tid,
				  source->start_ns, wait.key.stack);
	if (runtime) {
		gil_holders_see(&scheduler->gil_holders, runtime, &wait,
				is_wait && source->type != STATE_PREEMPTED);
		loop_turns_see(&scheduler->turns, &wait, runtime->turn,
			       &collector->aggregator->tick);
	}
	stack_release(wait.key.stack);
}

static void read_record(struct collector *collector, const void *record, size_t size)
{
	struct scheduler_collector *scheduler = (void *)collector;

	if (size >= sizeof(struct task_record) && *(const uint8_t *)record == RECORD_TASK) {
		if (!sampled_tasks_cover(&scheduler->sampled,
					 ((const struct task_record *)record)->first_tid))
			read_task(scheduler, record, 0);
	} else if (size >= sizeof(struct task_sample) &&
		   *(const uint8_t *)record == RECORD_TASK_SAMPLE) {
		sampled_tasks_add(&scheduler->sampled, record);
		pacer_step();
	} else if (size >= sizeof(struct blame_record) &&
		   *(const uint8_t *)record == RECORD_BLAME) {
		run_sampler_blame(collector->ctx->run_sampler, record);
	} else if (size >= sizeof(struct object_record) &&
		   *(const uint8_t *)record == RECORD_OBJECT) {
		surroundings_see_object(collector->ctx->surroundings, record);
	} else {
		read_sample(scheduler, record, size);
	}
}

/* Lets the next read of the iterator send as many stacks as the ring and resolver have room for. */
static void limit_next_read(struct scheduler_collector *scheduler)
{
	struct iterator_control *limits = &scheduler->skeleton->bss->iterator_control;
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
		read_task(scheduler, &record[i], seen_ns);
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

	prepare_read(scheduler);
	if (role == SAMPLE_LAST)
		sampled->stage = SAMPLING_SOME_THREADS;
	sampled->seen_count = 0;
	sweeps_prepare(&scheduler->sweeps, role);
	if (!run_iterator(scheduler->sweeps.iterator, read_task_records, scheduler) ||
	    control->has_lacked_room)
		scheduler->collector.user_space_lost++;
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
		sweeps_set_rate(&scheduler->sweeps, plan->stacks_per_second / 2 - for_hooks);
	}
	if (for_hooks)
		shift = MIN(shift, (int32_t)lround(log2(for_hooks / HOOK_STACKS_PER_SECOND)));
	scheduler->skeleton->bss->sched_control.discount_shift = shift;
}

/* Opens a wait for each blocked task. With no stacks this is quick, so few wake up unnoticed. */
static void begin(struct collector *collector)
{
	struct scheduler_collector *scheduler = (void *)collector;
	const struct context *ctx = collector->ctx;
	struct scheduler_bpf__bss *shared = scheduler->skeleton->bss;

	shared->sched_control.futex_threshold_ns = ctx->locks ? ctx->lock_threshold_ns : UINT64_MAX;
	shared->sched_control.all_since_ns = ctx->times_all_waits ? shared->control.start_ns : 0;
	shared->iterator_control.since_ns = shared->control.start_ns;
	shared->iterator_control.until_ns = shared->control.start_ns;
	collector->aggregator->history.capabilities =
		CAN_SEE_WAKE_UPS | CAN_SEE_RUNS | (ctx->sees_interrupts ? CAN_SEE_INTERRUPTS : 0) |
		(scheduler->sees_steal ? CAN_SEE_STEAL : 0) |
		(target_is_machine(&ctx->target) ? SEES_WHOLE_MACHINE : 0);
	scheduler->sweeps.control->role = SAMPLE_ROUTINE;
	iterate_tasks(scheduler);
	ration_stacks(scheduler);
	futexes_find_holders(&scheduler->futexes, shared->iterator_control.holders);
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

/*
 * Reads the final counters in a pass of their own. A pass that takes stacks is slow, and the
 * counters would run on past the end meanwhile.
 */
static void take_last_counts(struct scheduler_collector *scheduler)
{
	struct iterator_control *limits = &scheduler->skeleton->bss->iterator_control;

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

static void flush(struct collector *collector, enum flush_mode mode)
{
	struct scheduler_collector *scheduler = (void *)collector;
	struct iterator_control *limits = &scheduler->skeleton->bss->iterator_control;
	const struct tick *tick = &collector->aggregator->tick;
	struct context *ctx = collector->ctx;
	int64_t earned = earn_open_stacks(scheduler);
	bool was_sampled = scheduler->sampled.stage == SAMPLING_ALL_THREADS;
	bool will_be_sampled = governor_plan(&ctx->governor)->bursting_groups;

	scheduler->reserve = MIN(scheduler->reserve + earned, OPEN_STACK_RESERVE);
	if (ctx->options.exact)
		scheduler->reserve = INT32_MAX;
	runtime_reports_take(ctx);
	counter_tables_swap(&collector->tables, mode, read_futex_counter, scheduler);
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
	collector->aggregator->tick.losses.longest_gap_ns = ctx->governor.coverage.longest_gap_ns;
	ration_stacks(scheduler);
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
	uint32_t *holders = scheduler->skeleton->bss->iterator_control.holders;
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
	scheduler->skeleton->bss->sched_control.futex_threshold_ns = ctx->lock_threshold_ns;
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
	.read_record = read_record,
	.flush = flush,
	.finish = finish,
	.unload = unload,
};
