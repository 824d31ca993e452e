/* The kwork decoder: its interrupts and softirqs, and its set-up. */
#include "collect/perf/kwork.h"

#include "collect/bpf/kwork_counters.h"

/* The fields of each tracepoint, in the order of `uses` below. */
enum irq_field {
	IRQ_NUMBER,	       /* or that of a vector or a softirq */
	IRQ_NAME,	       /* at the entry */
	IRQ_RESULT = IRQ_NAME, /* at the exit */
};

enum switch_field {
	PREVIOUS_TID,
	NEXT_TID,
	PREVIOUS_COMM,
	NEXT_COMM,
};

void kwork_enter(struct kwork_decoder *kwork, struct activity *activity,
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

bool kwork_leave(struct kwork_decoder *kwork, struct activity *activity,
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
void kwork_end_interrupt(struct kwork_decoder *kwork, struct activity *activity,
			 const struct perf_record *record, uint64_t identity, bool handled)
{
	struct aggregator *aggregator = kwork->decoder.aggregator;
	const struct run *run = &activity->run;
	struct wait wait;

	if (!kwork_leave(kwork, activity, record, identity, &wait))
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
	if (handled)
		own->handled++;
	stats_observe(entry, wait.start_ns, duration_ns, false, 1);
	if (run->delay_ns != NO_DELAY)
		kwork_stats_add_delay(own, wait.start_ns - run->delay_ns, run->delay_ns);
	if (duration_ns >= kwork->decoder.threshold_ns)
		aggregator_add_direct(aggregator, &wait);
}

static void swap_irqs(struct cpu_state *cpu)
{
	struct activity other = cpu->outer_irq;

	cpu->outer_irq = cpu->irq;
	cpu->irq = other;
}

static void irq_entry(struct decoder *decoder, const struct perf_record *record,
		      const struct binding *binding)
{
	struct kwork_decoder *kwork = (void *)decoder;
	struct cpu_state *cpu = cpu_at(kwork, record->cpu);
	uint64_t irq = binding_field(binding, IRQ_NUMBER, record);
	char name[IRQ_NAME_SIZE];

	/*
	 * A controller's handler may call those of its devices. The outer one waits in outer_irq.
	 */
	if (!cpu->outer_irq.run.start_ns && run_encloses(&cpu->irq.run, irq, record->time_ns))
		swap_irqs(cpu);
	field_text(binding->fields[IRQ_NAME], record->raw, name, sizeof(name));
	name_activity(&cpu->irq, KWORK_IRQ, (uint32_t)irq, intern(kwork, name));
	kwork_enter(kwork, &cpu->irq, record, irq, 0);
}

static void irq_exit(struct decoder *decoder, const struct perf_record *record,
		     const struct binding *binding)
{
	struct kwork_decoder *kwork = (void *)decoder;
	struct cpu_state *cpu = cpu_at(kwork, record->cpu);
	uint64_t irq = binding_field(binding, IRQ_NUMBER, record);

	kwork_end_interrupt(kwork, &cpu->irq, record, irq,
			    binding_field(binding, IRQ_RESULT, record));
	if (cpu->outer_irq.run.start_ns)
		swap_irqs(cpu);
}

static void vector_entry(struct decoder *decoder, const struct perf_record *record,
			 const struct binding *binding)
{
	struct kwork_decoder *kwork = (void *)decoder;
	struct cpu_state *cpu = cpu_at(kwork, record->cpu);
	uint64_t vector = binding_field(binding, IRQ_NUMBER, record);
	const char *event = strchr(record->event->tracepoint->name, ':') + 1;
	char name[IRQ_NAME_SIZE];

	copy_name(name, event, MIN(strlen(event) - strlen("_entry") + 1, sizeof(name)));
	name_activity(&cpu->vector, KWORK_VECTOR, (uint32_t)vector, intern(kwork, name));
	kwork_enter(kwork, &cpu->vector, record, vector, 0);
}

static void vector_exit(struct decoder *decoder, const struct perf_record *record,
			const struct binding *binding)
{
	struct kwork_decoder *kwork = (void *)decoder;
	struct cpu_state *cpu = cpu_at(kwork, record->cpu);
	uint64_t vector = binding_field(binding, IRQ_NUMBER, record);

	kwork_end_interrupt(kwork, &cpu->vector, record, vector, false);
}

/* The delay runs from the first raise: later ones find the softirq already pending. */
static void softirq_raise(struct decoder *decoder, const struct perf_record *record,
			  const struct binding *binding)
{
	struct cpu_state *cpu = cpu_at((void *)decoder, record->cpu);
	uint64_t vec = binding_field(binding, IRQ_NUMBER, record);

	if (!cpu->raised_ns[vec % SOFTIRQ_LIMIT])
		cpu->raised_ns[vec % SOFTIRQ_LIMIT] = record->time_ns;
}

static void softirq_entry(struct decoder *decoder, const struct perf_record *record,
			  const struct binding *binding)
{
	struct kwork_decoder *kwork = (void *)decoder;
	struct cpu_state *cpu = cpu_at(kwork, record->cpu);
	uint64_t vec = binding_field(binding, IRQ_NUMBER, record);
	uint32_t number = vec % SOFTIRQ_LIMIT;

	name_activity(&cpu->softirq, KWORK_SOFTIRQ, number, kwork->softirq_names[number]);
	kwork_enter(kwork, &cpu->softirq, record, vec, cpu->raised_ns[number]);
	cpu->raised_ns[number] = 0;
}

static void softirq_exit(struct decoder *decoder, const struct perf_record *record,
			 const struct binding *binding)
{
	struct kwork_decoder *kwork = (void *)decoder;
	struct cpu_state *cpu = cpu_at(kwork, record->cpu);
	uint64_t vec = binding_field(binding, IRQ_NUMBER, record);

	kwork_end_interrupt(kwork, &cpu->softirq, record, vec, false);
}

static void show_switch(const struct kwork_decoder *kwork, const struct perf_record *record,
			const struct binding *binding)
{
	struct observed_switch change = {
		.cpu = record->cpu,
		.time_ns = record->time_ns,
		.leaving.tid = (uint32_t)binding_field(binding, PREVIOUS_TID, record),
		.coming.tid = (uint32_t)binding_field(binding, NEXT_TID, record)
	};

	field_text(binding->fields[PREVIOUS_COMM], record->raw, change.leaving.comm, COMM_SIZE);
	field_text(binding->fields[NEXT_COMM], record->raw, change.coming.comm, COMM_SIZE);
	kwork->observer->see_switch(kwork->observer->context, &change);
}

/* Stops the self time of whatever leaves the CPU, and restarts that of whatever comes back. */
static void task_switch(struct decoder *decoder, const struct perf_record *record,
			const struct binding *binding)
{
	struct kwork_decoder *kwork = (void *)decoder;
	struct cpu_state *cpu = cpu_at(kwork, record->cpu);
	uint32_t previous = (uint32_t)binding_field(binding, PREVIOUS_TID, record);
	uint32_t next = (uint32_t)binding_field(binding, NEXT_TID, record);
	struct work *leaving = work_of(kwork, previous), *coming = work_of(kwork, next);
	struct run *softirq = &cpu->softirq.run;

	if (leaving) {
		struct run *run = &leaving->activity.run;
		bool has_moved = leaving->running_cpu != record->cpu;

		run_pause(run, record->time_ns, has_moved ? run->nested_ns : cpu->nested_ns);
	}
	if (coming) {
		coming->running_cpu = record->cpu;
		run_resume(&coming->activity.run, record->time_ns, cpu->nested_ns);
	}
	if (softirq->resumed_ns) {
		run_pause(softirq, record->time_ns, cpu->nested_ns);
		cpu->softirq_task = previous;
	} else if (softirq->start_ns && cpu->softirq_task == next) {
		run_resume(softirq, record->time_ns, cpu->nested_ns);
	}
	if (kwork->observer && kwork->observer->see_switch &&
	    record->time_ns >= decoder->trace->since_ns)
		show_switch(kwork, record, binding);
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
static void handle_loss(struct decoder *decoder, uint32_t cpu, uint64_t since_ns)
{
	struct kwork_decoder *kwork = (void *)decoder;

	(void)since_ns;
	reset_cpu(cpu_at(kwork, cpu));
	kwork_items_forget(kwork);
}

static void clear(struct decoder *decoder)
{
	struct kwork_decoder *kwork = (void *)decoder;

	handle_loss(decoder, 0, 0);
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

static void warn_at_end(struct decoder *decoder)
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
	{ .name = "workqueue:workqueue_queue_work",
	  .handle = kwork_item_queued,
	  .fields = { "work" } },
	{ .name = "workqueue:workqueue_activate_work",
	  .handle = kwork_item_queued,
	  .fields = { "work" } },
	{ .name = "workqueue:workqueue_execute_start",
	  .handle = kwork_item_start,
	  .fields = { "work", "common_pid", "function" } },
	{ .name = "workqueue:workqueue_execute_end",
	  .handle = kwork_item_end,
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
	.handle_loss = handle_loss,
	.flush = kwork_items_flush,
	.warn_at_end = warn_at_end,
	.clear = clear,
};
