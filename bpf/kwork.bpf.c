/*
 * The kwork collector. It times hard interrupts, x86 vectors, softirqs and work items.
 *
 * Each has an entry and an exit tracepoint, and one execution between them is a run (kwork_run.h).
 * softirq_raise and workqueue_queue_work give the delay before a run. sched_switch pauses a run
 * whose task leaves the CPU (work.bpf.h).
 *
 * The runs of interrupts are kept per CPU, in shared_kwork. A work item may sleep and migrate, so
 * its run is kept by worker thread, in shared_works. An ended run is added to its CPU's counter
 * table, and one that reaches the threshold is also sent as a direct event. There is no iterator:
 * user space reads open work items straight from shared_works.
 */
#include "steal.bpf.h"
#include "tasks.bpf.h"
#include "work.bpf.h"

MAPPED_ARRAY(counter_tables, struct kwork_counter);

/* When each item was queued. A collision costs the earlier item its delay, and nothing else. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, QUEUED_SLOTS);
	__type(key, uint32_t);
	__type(value, struct queued_work);
} queued SEC(".maps");

struct ended_run {
	uint64_t tag;
	uint64_t address;
	uint64_t start_ns;
	uint64_t end_ns;
	const struct irqaction *action;
	bool handled;
};

/* The verifier allows no hashing of a pointer, until it has passed through memory like this. */
static __always_inline uint64_t as_number(const void *pointer)
{
	uint64_t number;

	bpf_probe_read_kernel(&number, sizeof(number), &pointer);
	return number;
}

/* NULL until counting starts, since until then an entry's exit may have no hook yet. */
static __always_inline struct kwork_cpu *counting_cpu(void)
{
	return READ_ONCE(control.start_ns) ? this_cpu(&shared_kwork) : NULL;
}

static __always_inline void enter(struct kwork_cpu *cpu, struct run *run, uint64_t identity,
				  uint64_t raised_ns)
{
	uint64_t now = bpf_ktime_get_ns();

	if (!run_enter(run, identity, raised_ns, now, nested_ns(cpu)))
		cpu->common.unmatched++;
}

/* Ends a run. Returns false if this exit had no entry. */
static __always_inline bool leave(struct kwork_cpu *cpu, struct run *run, uint64_t identity,
				  struct ended_run *ended)
{
	/*
	 * Read before the clock, so that an interrupt after the run's end is not subtracted from
	 * it.
	 */
	uint64_t nested = nested_ns(cpu);

	ended->end_ns = bpf_ktime_get_ns();
	ended->start_ns = run_exit(run, identity, ended->end_ns, nested);
	if (!ended->start_ns)
		cpu->common.unmatched++;
	return ended->start_ns;
}

static __always_inline void enter_interrupt(struct kwork_cpu *cpu, struct run *run,
					    uint64_t identity, uint64_t raised_ns)
{
	enter(cpu, run, identity, raised_ns);
	note_steal_at_entry(cpu, run);
}

/* Between bursts no hook sees the switches, so an interrupt charges the task under it directly. */
static OUT_OF_LINE void charge_interrupted_task(uint64_t group, uint64_t self_ns)
{
	struct task_storage *storage = storage_of(bpf_get_current_task_btf());

	if (storage && group < PAUSABLE_GROUPS)
		storage->sampled.interrupted_ns +=
			self_ns * (1 + control.bursts.unseen_runs[group]);
}

static __always_inline void end_hard_interrupt(struct kwork_cpu *cpu, struct run *run,
					       uint64_t group)
{
	take_off_steal(cpu, run);
	cpu->hard_ns += run->self_ns;
	if (is_in_bursts())
		charge_interrupted_task(group, run->self_ns);
}

static __always_inline void end_soft_interrupt(struct kwork_cpu *cpu, struct run *run,
					       uint64_t group)
{
	/* If it was preempted, the steal since its entry may be that of other tasks. */
	if (!cpu->softirq_task)
		take_off_steal(cpu, run);
	cpu->soft_ns += run->self_ns;
	if (is_in_bursts())
		charge_interrupted_task(group, run->self_ns);
}

static __always_inline void add_run(struct kwork_counter *counter, const struct run *run,
				    const struct ended_run *ended)
{
	uint64_t duration_ns = ended->end_ns - ended->start_ns;
	uint64_t bucket = duration_bucket(duration_ns);

	counter->count++;
	counter->total_ns += duration_ns;
	counter->self_ns += run->self_ns;
	counter->handled += ended->handled;
	if (duration_ns > counter->max_ns) {
		counter->max_ns = duration_ns;
		counter->max_start_ns = ended->start_ns;
	}
	if (run->delay_ns != NO_DELAY) {
		counter->delay_count++;
		counter->delay_total_ns += run->delay_ns;
		if (run->delay_ns > counter->delay_max_ns) {
			counter->delay_max_ns = run->delay_ns;
			counter->delay_max_start_ns = ended->start_ns - run->delay_ns;
		}
	}
	barrier_var(bucket);
	counter->buckets[bucket < KWORK_BUCKETS ? bucket : KWORK_BUCKETS - 1]++;
}

static __always_inline void send_direct(struct kwork_cpu *cpu, const struct ended_run *ended)
{
	struct kwork_record record = { .tag = ended->tag,
				       .address = ended->address,
				       .start_ns = ended->start_ns,
				       .end_ns = ended->end_ns };

	if (ended->action)
		bpf_probe_read_kernel_str(record.irq_name, IRQ_NAME_SIZE, ended->action->name);
	if (!ring_send(&record, sizeof(record)))
		cpu->common.direct_dropped++;
}

static __always_inline void count(struct kwork_cpu *cpu, enum kwork_class class,
				  const struct run *run, const struct ended_run *ended)
{
	bool claimed = false;

	if (!counters_enter(&cpu->common, class)) {
		cpu->common.lost++;
		return;
	}

	struct kwork_counter *counter = find_counter(&counter_tables, KWORK_CLASSES, &cpu->common,
						     ended->tag, ended->address, &claimed);

	if (counter) {
		if (claimed && ended->action)
			bpf_probe_read_kernel_str(counter->irq_name, IRQ_NAME_SIZE,
						  ended->action->name);
		add_run(counter, run, ended);
	}
	counters_leave(&cpu->common, class);
	if (ended->end_ns - ended->start_ns >= READ_ONCE(control.threshold_ns) &&
	    may_send_direct(&cpu->common, ended->end_ns))
		send_direct(cpu, ended);
}

static __always_inline uint64_t local_tag(enum kwork_class class, uint32_t number)
{
	return make_tag(class, bpf_get_smp_processor_id(), number);
}

SEC("tp_btf/irq_handler_entry")
int BPF_PROG(irq_entry, int irq, struct irqaction *action)
{
	METER_HOOK(HOOKS_OF_IRQS);
	struct kwork_cpu *cpu = counting_cpu();

	if (!cpu)
		return 0;
	/* One handler may call another. The outer run is set aside until the inner one ends. */
	if (cpu->irq.start_ns && !cpu->outer_irq.start_ns &&
	    run_encloses(&cpu->irq, (uint64_t)action, bpf_ktime_get_ns())) {
		cpu->outer_irq = cpu->irq;
		cpu->irq.start_ns = 0;
	}
	enter_interrupt(cpu, &cpu->irq, (uint64_t)action, 0);
	return 0;
}

SEC("tp_btf/irq_handler_exit")
int BPF_PROG(irq_exit, int irq, struct irqaction *action, int result)
{
	METER_HOOK(HOOKS_OF_IRQS);
	struct kwork_cpu *cpu = counting_cpu();
	struct ended_run ended = { .tag = local_tag(KWORK_IRQ, irq),
				   .action = action,
				   .handled = result != IRQ_NONE };

	if (cpu && leave(cpu, &cpu->irq, (uint64_t)action, &ended)) {
		ended.address = READ_ONCE(cpu->irq.identity);
		end_hard_interrupt(cpu, &cpu->irq, HOOKS_OF_IRQS);
		count(cpu, KWORK_IRQ, &cpu->irq, &ended);
	}
	if (cpu && cpu->outer_irq.start_ns) {
		cpu->irq = cpu->outer_irq;
		cpu->outer_irq.start_ns = 0;
	}
	return 0;
}

static __always_inline int enter_vector(enum kwork_vector name, int vector)
{
	METER_HOOK(HOOKS_OF_VECTORS + name);
	struct kwork_cpu *cpu = counting_cpu();

	if (cpu) {
		cpu->vector_name = name;
		enter_interrupt(cpu, &cpu->vector, (uint32_t)vector, 0);
	}
	return 0;
}

/*
 * Vector numbers differ between kernels, so each entry has a program that knows its name. These are
 * raw tracepoints so that one exit program can serve them all.
 */
#define VECTOR_PROGRAM(name)                                                                       \
	SEC("raw_tp") int BPF_PROG(name##_entry, int vector)                                       \
	{                                                                                          \
		return enter_vector(VECTOR_##name, vector);                                        \
	}
KWORK_VECTORS(VECTOR_PROGRAM)

/* It is not metered: each of its runs is taken to cost what the entry did. */
SEC("raw_tp")
int BPF_PROG(vector_exit, int vector)
{
	struct kwork_cpu *cpu = counting_cpu();
	struct ended_run ended = { .tag = local_tag(KWORK_VECTOR, vector) };

	if (cpu && leave(cpu, &cpu->vector, (uint32_t)vector, &ended)) {
		ended.address = cpu->vector_name;
		end_hard_interrupt(cpu, &cpu->vector, HOOKS_OF_VECTORS + ended.address);
		count(cpu, KWORK_VECTOR, &cpu->vector, &ended);
	}
	return 0;
}

SEC("tp_btf/softirq_raise")
int BPF_PROG(softirq_raise, unsigned int number)
{
	METER_HOOK(HOOKS_OF_SOFTIRQS);
	struct kwork_cpu *cpu = counting_cpu();

	/* The delay runs from the first raise: later ones find the softirq already pending. */
	if (cpu && !cpu->raised_ns[number % SOFTIRQ_LIMIT])
		cpu->raised_ns[number % SOFTIRQ_LIMIT] = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/softirq_entry")
int BPF_PROG(softirq_entry, unsigned int number)
{
	METER_HOOK(HOOKS_OF_SOFTIRQS);
	struct kwork_cpu *cpu = counting_cpu();

	if (!cpu)
		return 0;

	uint64_t raised_ns = cpu->raised_ns[number % SOFTIRQ_LIMIT];

	cpu->raised_ns[number % SOFTIRQ_LIMIT] = 0;
	cpu->softirq_task = 0;
	enter_interrupt(cpu, &cpu->softirq, number, raised_ns);
	return 0;
}

SEC("tp_btf/softirq_exit")
int BPF_PROG(softirq_exit, unsigned int number)
{
	METER_HOOK(HOOKS_OF_SOFTIRQS);
	struct kwork_cpu *cpu = counting_cpu();
	struct ended_run ended = { .tag = local_tag(KWORK_SOFTIRQ, number) };

	if (cpu && leave(cpu, &cpu->softirq, number, &ended)) {
		end_soft_interrupt(cpu, &cpu->softirq, HOOKS_OF_SOFTIRQS);
		count(cpu, KWORK_SOFTIRQ, &cpu->softirq, &ended);
	}
	return 0;
}

static __always_inline struct queued_work *queued_slot(const struct work_struct *work)
{
	return array_at(&queued,
			(uint32_t)(as_number(work) * 0x9e3779b97f4a7c15 >> 40) % QUEUED_SLOTS);
}

SEC("tp_btf/workqueue_queue_work")
int BPF_PROG(work_queued, int requested_cpu, void *pool, struct work_struct *work)
{
	METER_HOOK(HOOKS_OF_WORK);
	struct queued_work *slot = queued_slot(work);

	if (slot) {
		slot->queued_ns = bpf_ktime_get_ns();
		slot->work = (uint64_t)work;
	}
	return 0;
}

static __always_inline uint64_t take_queued_ns(const struct work_struct *work)
{
	struct queued_work *slot = queued_slot(work);

	if (!slot || slot->work != (uint64_t)work)
		return 0;
	slot->work = 0;
	return has_traced_since(HOOKS_OF_WORK, slot->queued_ns) ? slot->queued_ns : 0;
}

static __always_inline struct work_slot *claim_work(uint32_t worker)
{
	for (uint32_t probe = 0; probe < WORK_PROBES; probe++) {
		struct work_slot *slot = work_probe(worker, probe);

		if (slot && !slot->worker && compare_and_swap(&slot->worker, 0, worker))
			return slot;
	}
	return NULL;
}

/* Items of BH workqueues run inside a softirq, on top of any task, even a busy worker. */
static __always_inline bool runs_in_softirq(const struct kwork_cpu *cpu)
{
	return inside_softirq(cpu) || !(bpf_get_current_task_btf()->flags & PF_WQ_WORKER);
}

static __always_inline void note_worker(struct work_slot *slot)
{
	const struct task_struct *worker = bpf_get_current_task_btf();

	slot->switches = (uint32_t)switches_of(worker);
	slot->running_ns = worker->se.sum_exec_runtime;
}

/*
 * Between bursts no hook pauses an item whose worker leaves the CPU. Its self time is then the
 * scheduler's, which can be a jiffy behind.
 */
static __always_inline void correct_self_time(struct work_slot *slot, const struct ended_run *ended)
{
	const struct task_struct *worker = bpf_get_current_task_btf();
	uint64_t running_ns = worker->se.sum_exec_runtime - slot->running_ns;
	uint64_t duration_ns = ended->end_ns - ended->start_ns;

	if (!has_traced_since(HOOKS_OF_SWITCHES, ended->start_ns) &&
	    slot->switches != (uint32_t)switches_of(worker))
		slot->run.self_ns = running_ns < duration_ns ? running_ns : duration_ns;
}

SEC("tp_btf/workqueue_execute_start")
int BPF_PROG(work_start, struct work_struct *work)
{
	METER_HOOK(HOOKS_OF_WORK);
	struct kwork_cpu *cpu = counting_cpu();
	uint32_t worker = (uint32_t)bpf_get_current_pid_tgid();
	uint64_t queued_ns = take_queued_ns(work);

	if (!cpu)
		return 0;
	if (runs_in_softirq(cpu)) {
		cpu->softirq_work_function = (uint64_t)work->func;
		enter_interrupt(cpu, &cpu->softirq_work, (uint64_t)work, queued_ns);
		return 0;
	}

	struct work_slot *slot = find_work(worker);

	if (!slot)
		slot = claim_work(worker);
	if (!slot) {
		cpu->common.lost++;
		return 0;
	}
	exchange(&slot->open, 0);
	slot->cpu = slot->running_cpu = (uint16_t)bpf_get_smp_processor_id();
	slot->function = (uint64_t)work->func;
	note_worker(slot);
	enter(cpu, &slot->run, (uint64_t)work, queued_ns);
	exchange(&slot->open, open_word(slot->run.start_ns, 0));
	return 0;
}

static __always_inline void end_softirq_work(struct kwork_cpu *cpu, const struct work_struct *work)
{
	struct ended_run ended = { .tag = local_tag(KWORK_WORKQUEUE, 0),
				   .address = cpu->softirq_work_function };

	if (leave(cpu, &cpu->softirq_work, (uint64_t)work, &ended)) {
		end_soft_interrupt(cpu, &cpu->softirq_work, HOOKS_OF_WORK);
		count(cpu, KWORK_WORKQUEUE, &cpu->softirq_work, &ended);
	}
}

SEC("tp_btf/workqueue_execute_end")
int BPF_PROG(work_end, struct work_struct *work)
{
	METER_HOOK(HOOKS_OF_WORK);
	struct kwork_cpu *cpu = counting_cpu();

	if (!cpu)
		return 0;
	if (runs_in_softirq(cpu)) {
		end_softirq_work(cpu, work);
		return 0;
	}

	struct work_slot *slot = find_work((uint32_t)bpf_get_current_pid_tgid());

	if (!slot) {
		cpu->common.unmatched++;
		return 0;
	}

	struct ended_run ended = { .tag = make_tag(KWORK_WORKQUEUE, slot->cpu, 0),
				   .address = slot->function };
	bool matched = leave(cpu, &slot->run, (uint64_t)work, &ended);
	uint64_t word = READ_ONCE(slot->open) & ~(uint64_t)OPEN_REPORTED;

	correct_self_time(slot, &ended);
	/* If user space has reported the item open, it accounts for the end and frees the slot. */
	if (!compare_and_swap(&slot->open, word, 0)) {
		slot->end_ns = ended.end_ns;
		slot->worker = WORKER_DONE;
		exchange(&slot->open, word | OPEN_REPORTED | WORK_ENDED);
		return 0;
	}
	if (matched)
		count(cpu, KWORK_WORKQUEUE, &slot->run, &ended);
	exchange(&slot->worker, 0);
	return 0;
}

/* Attached only while the scheduler collector is not, since its sched_switch does this too. */
SEC("tp_btf/sched_switch")
int BPF_PROG(work_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	METER_HOOK(HOOKS_OF_SWITCHES);
	switch_work(prev, next);
	return 0;
}
