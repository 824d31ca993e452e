/* Pairs the tracepoints of interrupts, softirqs and work items, as kwork.bpf.c does. */
#include <inttypes.h>

#include "base/units.h"
#include "collect/bpf/kwork_counters.h"
#include "collect/perf/decoder.h"
#include "collect/perf/kwork_events.h"
#include "collect/perf/observer.h"
#include "entries/kwork.h"

#define QUEUED_LIMIT 65536

struct activity {
	struct run run;
	struct key key;
};

struct cpu_state {
	uint64_t nested_ns; /* the self time of all interrupts that have ended */
	struct activity irq, outer_irq, vector, softirq, softirq_work;
	uint64_t raised_ns[SOFTIRQ_LIMIT];
	uint32_t softirq_task; /* the preempted task that is inside `softirq` (PREEMPT_RT) */
};

/* A work item in progress, by the thread that runs it. */
struct work {
	struct activity activity;
	uint32_t running_cpu;
	bool is_reported;
	uint64_t reported_self_ns;
};

/* With no switches to tell by, a work item that takes this long may have slept for most of it. */
#define LEAST_SLEEP_NS NS_PER_MS

struct kwork_decoder {
	struct decoder decoder;
	const struct run_observer *observer;
	struct cpu_state *cpus[CPU_LIMIT];
	struct map works;
	struct map queued; /* from an item to when it was queued */
	const char *softirq_names[SOFTIRQ_LIMIT];
	bool sees_switches;
	bool may_have_slept;
	bool has_seen_chains;
};

static struct cpu_state *cpu_at(struct kwork_decoder *kwork, uint32_t cpu)
{
	if (!kwork->cpus[cpu])
		kwork->cpus[cpu] = must_zalloc(sizeof(struct cpu_state));
	return kwork->cpus[cpu];
}

static void drop_stack(struct activity *activity)
{
	stack_release(activity->key.stack);
	activity->key.stack = NULL;
}

static void enter(struct kwork_decoder *kwork, struct activity *activity,
		  const struct perf_record *record, uint64_t identity, uint64_t raised_ns)
{
	if (!run_enter(&activity->run, identity, raised_ns, record->time_ns,
		       cpu_at(kwork, record->cpu)->nested_ns))
		decoder_count_unmatched(&kwork->decoder, record->time_ns);
	activity->key.cpu = record->cpu;
	if (kwork->observer && kwork->decoder.trace->ctx->options.kwork_stacks) {
		kwork->has_seen_chains |= record->chain.left != 0;
		drop_stack(activity);
		activity->key.stack =
			decoder_take_stack(&kwork->decoder, record, KERNEL_FRAMES_ONLY);
	}
}

static void show_observer(struct kwork_decoder *kwork, struct activity *activity,
			  const struct wait *wait)
{
	struct stack *stack = activity->key.stack;

	if (stack && !stack_resolved(stack))
		resolver_wait(kwork->decoder.trace->ctx->resolver, 0);
	if (wait->start_ns >= kwork->decoder.trace->since_ns)
		kwork->observer->see_run(
			kwork->observer->context,
			&(struct observed_run){ .key = activity->key,
						.start_ns = wait->start_ns,
						.end_ns = wait->end_ns,
						.self_ns = activity->run.self_ns,
						.delay_ns = activity->run.delay_ns });
	drop_stack(activity);
}

/* Returns false if this exit has no entry. */
static bool leave(struct kwork_decoder *kwork, struct activity *activity,
		  const struct perf_record *record, uint64_t identity, struct wait *wait)
{
	uint64_t start_ns = run_exit(&activity->run, identity, record->time_ns,
				     cpu_at(kwork, record->cpu)->nested_ns);

	if (!start_ns) {
		decoder_count_unmatched(&kwork->decoder, record->time_ns);
		return false;
	}
	*wait = (struct wait){ .key = activity->key,
			       .start_ns = start_ns,
			       .end_ns = MAX(record->time_ns, start_ns) };
	wait->key.stack = NULL;
	if (kwork->observer)
		show_observer(kwork, activity, wait);
	return true;
}

/* An interrupt is too short to clip, and counts in a window only if it lies inside. */
static void end_interrupt(struct kwork_decoder *kwork, struct activity *activity,
			  const struct perf_record *record, uint64_t identity, bool handled)
{
	struct aggregator *aggregator = kwork->decoder.aggregator;
	const struct run *run = &activity->run;
	struct wait wait;

	if (!leave(kwork, activity, record, identity, &wait))
		return;
	cpu_at(kwork, record->cpu)->nested_ns += run->self_ns;
	if (wait.start_ns < kwork->decoder.trace->since_ns)
		return;

	struct stats *entry = aggregator_entry(aggregator, &wait.key);
	struct kwork_stats *own = kwork_stats_obtain(entry);
	uint64_t duration_ns = wait.end_ns - wait.start_ns;

	entry->count++;
	entry->total_ns += duration_ns;
	own->self_ns += run->self_ns;
	own->handled += handled;
	stats_observe(entry, wait.start_ns, duration_ns, false, 1);
	if (run->delay_ns != NO_DELAY)
		kwork_stats_add_delay(own, wait.start_ns - run->delay_ns, run->delay_ns);
	if (duration_ns >= kwork->decoder.threshold_ns)
		aggregator_add_direct(aggregator, &wait);
}

static const char *intern(struct kwork_decoder *kwork, const char *name)
{
	return name_intern(&kwork->decoder.trace->ctx->names, name);
}

static void name_activity(struct activity *activity, enum kwork_class class, uint32_t number,
			  const char *name)
{
	activity->key.kind = class;
	kwork_key_set(&activity->key, (struct kwork_key){ .number = number });
	activity->key.name = name;
}

static void swap_irqs(struct cpu_state *cpu)
{
	struct activity other = cpu->outer_irq;

	cpu->outer_irq = cpu->irq;
	cpu->irq = other;
}

/* Defines a sample_handler that has `kwork` and `cpu`, and its first field as `value`. */
#define HANDLER(function)                                                                          \
	static void function##_body(struct kwork_decoder *, struct cpu_state *,                    \
				    const struct perf_record *, const struct binding *, uint64_t); \
	static void function(struct decoder *decoder, const struct perf_record *record,            \
			     const struct binding *binding)                                        \
	{                                                                                          \
		function##_body((void *)decoder, cpu_at((void *)decoder, record->cpu), record,     \
				binding, bound_number(binding, 0, record));                        \
	}                                                                                          \
	static void function##_body(                                                               \
		struct kwork_decoder *kwork __attribute__((unused)),                               \
		struct cpu_state *cpu __attribute__((unused)), const struct perf_record *record,   \
		const struct binding *binding __attribute__((unused)), uint64_t value)

HANDLER(irq_entry)
{
	char name[IRQ_NAME_SIZE];

	if (!cpu->outer_irq.run.start_ns && run_encloses(&cpu->irq.run, value, record->time_ns))
		swap_irqs(cpu);
	field_text(binding->fields[1], record->raw, name, sizeof(name));
	name_activity(&cpu->irq, KWORK_IRQ, (uint32_t)value, intern(kwork, name));
	enter(kwork, &cpu->irq, record, value, 0);
}

HANDLER(irq_exit)
{
	end_interrupt(kwork, &cpu->irq, record, value, bound_number(binding, 1, record));
	if (cpu->outer_irq.run.start_ns)
		swap_irqs(cpu);
}

HANDLER(vector_entry)
{
	const char *event = strchr(record->event->tracepoint->name, ':') + 1;
	char name[IRQ_NAME_SIZE];

	copy_name(name, event, MIN(strlen(event) - strlen("_entry") + 1, sizeof(name)));
	name_activity(&cpu->vector, KWORK_VECTOR, (uint32_t)value, intern(kwork, name));
	enter(kwork, &cpu->vector, record, value, 0);
}

HANDLER(vector_exit)
{
	end_interrupt(kwork, &cpu->vector, record, value, false);
}

/* The delay runs from the first raise: later ones find the softirq already pending. */
HANDLER(softirq_raise)
{
	if (!cpu->raised_ns[value % SOFTIRQ_LIMIT])
		cpu->raised_ns[value % SOFTIRQ_LIMIT] = record->time_ns;
}

HANDLER(softirq_entry)
{
	uint32_t number = value % SOFTIRQ_LIMIT;

	name_activity(&cpu->softirq, KWORK_SOFTIRQ, number, kwork->softirq_names[number]);
	enter(kwork, &cpu->softirq, record, value, cpu->raised_ns[number]);
	cpu->raised_ns[number] = 0;
}

HANDLER(softirq_exit)
{
	end_interrupt(kwork, &cpu->softirq, record, value, false);
}

HANDLER(work_queued)
{
	if (kwork->queued.count == QUEUED_LIMIT)
		map_remove(&kwork->queued, map_first(&kwork->queued));
	*(uint64_t *)map_obtain(&kwork->queued, &value, sizeof(value), sizeof(uint64_t), NULL) =
		record->time_ns;
}

static uint64_t take_queued_ns(struct kwork_decoder *kwork, uint64_t item)
{
	uint64_t *found = map_find(&kwork->queued, &item, sizeof(item)),
		 queued_ns = found ? *found : 0;

	if (found)
		map_remove(&kwork->queued, found);
	return queued_ns;
}

static struct work *work_of(const struct kwork_decoder *kwork, uint32_t worker)
{
	return kwork->works.count ? map_find(&kwork->works, &worker, sizeof(worker)) : NULL;
}

static void forget_work(struct kwork_decoder *kwork, struct work *work)
{
	drop_stack(&work->activity);
	map_remove(&kwork->works, work);
}

/* Items of BH workqueues run inside a softirq, on top of any task. */
HANDLER(work_start)
{
	uint64_t function = bound_number(binding, 2, record);
	uint32_t worker = (uint32_t)bound_number(binding, 1, record);
	const char *name = trace_name_address(kwork->decoder.trace, function);
	struct activity *activity = &cpu->softirq_work;

	if (kwork->works.count == UNFINISHED_LIMIT) {
		decoder_count_unmatched(&kwork->decoder, record->time_ns);
		forget_work(kwork, map_first(&kwork->works));
	}
	if (!cpu->softirq.run.resumed_ns) {
		struct work *work =
			map_obtain(&kwork->works, &worker, sizeof(worker), sizeof(*work), NULL);

		*work = (struct work){ .activity = work->activity, .running_cpu = record->cpu };
		activity = &work->activity;
	}
	if (!name) {
		scoped_free char *address = must_asprintf("0x%" PRIx64, function);

		name = intern(kwork, address);
	}
	name_activity(activity, KWORK_WORKQUEUE, 0, name);
	enter(kwork, activity, record, value, take_queued_ns(kwork, value));
}

/*
 * An item that outlasts a tick is an open wait.
 * Its self time and delay go to the ticks as they accrue.
 */
static void accrue(struct kwork_decoder *kwork, struct work *work, const struct wait *wait,
		   uint64_t self_ns)
{
	struct stats *entry = aggregator_entry(kwork->decoder.aggregator, &wait->key);
	struct kwork_stats *own = kwork_stats_obtain(entry);
	uint64_t delay_ns = work->activity.run.delay_ns;

	if (!work->is_reported && delay_ns != NO_DELAY)
		kwork_stats_add_delay(own, wait->start_ns - delay_ns, delay_ns);
	if (!kwork->sees_switches && wait->end_ns - wait->start_ns >= LEAST_SLEEP_NS) {
		own->lacks_self = kwork->may_have_slept = true;
		self_ns = 0;
	}
	/* A report made in the middle of an interrupt was ahead by that interrupt's time. */
	if (self_ns > work->reported_self_ns) {
		own->self_ns += self_ns - work->reported_self_ns;
		work->reported_self_ns = self_ns;
	}
	work->is_reported = true;
}

HANDLER(work_end)
{
	uint32_t worker = (uint32_t)bound_number(binding, 1, record);
	struct work *work = work_of(kwork, worker);
	struct wait wait;

	if (cpu->softirq.run.resumed_ns || !work) {
		end_interrupt(kwork, &cpu->softirq_work, record, value, false);
		return;
	}
	/* It has moved unseen, and the interrupts of one CPU say nothing about another. */
	if (work->running_cpu != record->cpu)
		work->activity.run.nested_ns = cpu->nested_ns;
	if (leave(kwork, &work->activity, record, value, &wait)) {
		wait.waiter = worker;
		accrue(kwork, work, &wait, work->activity.run.self_ns);
		decoder_add_ended(&kwork->decoder, &wait);
	}
	forget_work(kwork, work);
}

static void show_switch(const struct kwork_decoder *kwork, const struct perf_record *record,
			const struct binding *binding)
{
	struct observed_switch change = { .cpu = record->cpu,
					  .time_ns = record->time_ns,
					  .leaving.tid = (uint32_t)bound_number(binding, 0, record),
					  .coming.tid =
						  (uint32_t)bound_number(binding, 1, record) };

	field_text(binding->fields[2], record->raw, change.leaving.comm, COMM_SIZE);
	field_text(binding->fields[3], record->raw, change.coming.comm, COMM_SIZE);
	kwork->observer->see_switch(kwork->observer->context, &change);
}

/* Stops the self time of whatever leaves the CPU, and restarts that of whatever comes back. */
HANDLER(task_switch)
{
	uint32_t next = (uint32_t)bound_number(binding, 1, record);
	struct work *leaving = work_of(kwork, (uint32_t)value), *coming = work_of(kwork, next);
	struct run *softirq = &cpu->softirq.run;

	if (leaving)
		run_pause(&leaving->activity.run, record->time_ns,
			  leaving->running_cpu == record->cpu ? cpu->nested_ns
							      : leaving->activity.run.nested_ns);
	if (coming) {
		coming->running_cpu = record->cpu;
		run_resume(&coming->activity.run, record->time_ns, cpu->nested_ns);
	}
	if (softirq->resumed_ns) {
		run_pause(softirq, record->time_ns, cpu->nested_ns);
		cpu->softirq_task = (uint32_t)value;
	} else if (softirq->start_ns && cpu->softirq_task == next) {
		run_resume(softirq, record->time_ns, cpu->nested_ns);
	}
	if (kwork->observer && kwork->observer->see_switch &&
	    record->time_ns >= kwork->decoder.trace->since_ns)
		show_switch(kwork, record, binding);
}

static void flush(struct decoder *decoder, uint64_t end_ns)
{
	struct kwork_decoder *kwork = (void *)decoder;

	if (input_misses_cpus(
		    decoder->trace->input,
		    find_tracepoint(decoder->trace->events, "workqueue:workqueue_execute_end")))
		return;
	map_for_each(struct work, work, &kwork->works) {
		struct run run = work->activity.run;
		struct wait wait = { .key = work->activity.key,
				     .waiter = *(const uint32_t *)map_key(work),
				     .start_ns = run.start_ns,
				     .end_ns = end_ns };

		if (!run.start_ns || run.start_ns >= end_ns)
			continue;
		wait.key.stack = NULL;
		run_pause(&run, end_ns, cpu_at(kwork, work->running_cpu)->nested_ns);
		accrue(kwork, work, &wait, run.self_ns);
		aggregator_add_open(decoder->aggregator, &wait);
	}
}

static void reset_cpu(struct cpu_state *cpu)
{
	drop_stack(&cpu->irq);
	drop_stack(&cpu->outer_irq);
	drop_stack(&cpu->vector);
	drop_stack(&cpu->softirq);
	drop_stack(&cpu->softirq_work);
	*cpu = (struct cpu_state){ .nested_ns = cpu->nested_ns };
}

/* An entry from before the gap must not meet an exit from after it. */
static void lose(struct decoder *decoder, uint32_t cpu, uint64_t since_ns)
{
	struct kwork_decoder *kwork = (void *)decoder;

	(void)since_ns;
	reset_cpu(cpu_at(kwork, cpu));
	map_for_each(struct work, work, &kwork->works)
		forget_work(kwork, work);
	map_clear(&kwork->queued);
}

static void clear(struct decoder *decoder)
{
	struct kwork_decoder *kwork = (void *)decoder;

	lose(decoder, 0, 0);
	map_clear(&kwork->works);
	for (uint32_t cpu = 0; cpu < CPU_LIMIT; cpu++) {
		if (kwork->cpus[cpu])
			reset_cpu(kwork->cpus[cpu]);
		free(kwork->cpus[cpu]);
	}
}

/* An entry whose exit was not recorded would only ever be unmatched. */
static void unbind_lone_entries(struct decoder *decoder)
{
	const struct perf_events *events = decoder->trace->events;

	vector_for_each(event, &events->list) {
		const char *name = (*event)->tracepoint ? (*event)->tracepoint->name : "";

		if (!ends_with(name, "_entry"))
			continue;

		scoped_free char *exit_name =
			must_asprintf("%.*s_exit", (int)(strlen(name) - strlen("_entry")), name);

		if (!find_tracepoint(events, exit_name))
			decoder->bindings[(*event)->index].handle = NULL;
	}
}

static void unbind(struct decoder *decoder, const char *name)
{
	const struct perf_event *event = find_tracepoint(decoder->trace->events, name);

	if (event)
		decoder->bindings[event->index].handle = NULL;
}

static bool prepare(struct decoder *decoder, struct error *error)
{
	struct kwork_decoder *kwork = (void *)decoder;
	const struct trace *trace = decoder->trace;

	for (uint32_t number = 0; number < SOFTIRQ_LIMIT; number++) {
		scoped_buffer struct buffer name = { 0 };

		kwork_softirq_name(number, &name);
		kwork->softirq_names[number] = intern(kwork, name.bytes);
	}
	unbind_lone_entries(decoder);
	if (find_tracepoint(trace->events, "workqueue:workqueue_queue_work"))
		unbind(decoder, "workqueue:workqueue_activate_work");
	if (!find_tracepoint(trace->events, "workqueue:workqueue_execute_end"))
		unbind(decoder, "workqueue:workqueue_execute_start");
	kwork->observer = trace->ctx->options.observer;
	kwork->sees_switches = find_tracepoint(trace->events, "sched:sched_switch");
	if (kwork->observer && kwork->observer->see_switch &&
	    (!kwork->sees_switches || (trace->input && trace->input->has_only_worker_switches)))
		return fail(error, "the recording lacks the switches between tasks. Record with: "
				   "pxtop kwork record");
	return true;
}

static void conclude(struct decoder *decoder)
{
	const struct kwork_decoder *kwork = (void *)decoder;

	if (kwork->observer && decoder->trace->ctx->options.kwork_stacks && !kwork->has_seen_chains)
		context_warn(
			decoder->trace->ctx,
			"the recording has no call chains. Record with: pxtop kwork record -g");
	if (kwork->may_have_slept && !kwork->sees_switches &&
	    !decoder->trace->ctx->options.omits_self_time)
		context_warn(decoder->trace->ctx, "the recording has no sched:sched_switch, so the "
						  "self time of long work items "
						  "is unknown, and is not in the load");
}

#define VECTOR_USES(vector)                                                                        \
	{ .name = "irq_vectors:" #vector "_entry",                                                 \
	  .handle = vector_entry,                                                                  \
	  .fields = { "vector" } },                                                                \
		{ .name = "irq_vectors:" #vector "_exit",                                          \
		  .handle = vector_exit,                                                           \
		  .fields = { "vector" } },

static const struct tracepoint_use uses[] = {
	{ .name = "irq:irq_handler_entry", .handle = irq_entry, .fields = { "irq", "name" } },
	{ .name = "irq:irq_handler_exit", .handle = irq_exit, .fields = { "irq", "ret" } },
	{ .name = "irq:softirq_raise", .handle = softirq_raise, .fields = { "vec" } },
	{ .name = "irq:softirq_entry", .handle = softirq_entry, .fields = { "vec" } },
	{ .name = "irq:softirq_exit", .handle = softirq_exit, .fields = { "vec" } },
	{ .name = "workqueue:workqueue_queue_work", .handle = work_queued, .fields = { "work" } },
	{ .name = "workqueue:workqueue_activate_work",
	  .handle = work_queued,
	  .fields = { "work" } },
	{ .name = "workqueue:workqueue_execute_start",
	  .handle = work_start,
	  .fields = { "work", "common_pid", "function" } },
	{ .name = "workqueue:workqueue_execute_end",
	  .handle = work_end,
	  .fields = { "work", "common_pid" } },
	{ .name = "sched:sched_switch",
	  .handle = task_switch,
	  .fields = { "prev_pid", "next_pid", "prev_comm", "next_comm" } },
	KWORK_VECTORS(VECTOR_USES){ 0 },
};

const struct decoder_type kwork_decoder = {
	.size = sizeof(struct kwork_decoder),
	.is_machine_wide = true,
	.uses = uses,
	.suits = kwork_events_suit,
	.open_events = kwork_events_open,
	.prepare = prepare,
	.lose = lose,
	.flush = flush,
	.conclude = conclude,
	.clear = clear,
};
