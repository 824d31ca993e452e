/* Times every stretch that a task of the target spends off the CPU. */
#include "user_stack.bpf.h"
#include "wait.bpf.h"

MAPPED_ARRAY(cpus, struct sched_cpu);

/* A user_sample for each CPU, and a last one for the iterator. User space sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
} samples SEC(".maps");

const volatile uint32_t census_sample = 0;
/* Whether one of the hooks that run in the task that has just come back is attached. */
bool has_resume_hook;
struct census_budget census;

/* 477 and 238 stacks a second, and 15 for each thread. */
#define SCHED_RATES                                                                                \
	((struct budget_rates){ .common = { .period_shift = 21, .burst = 256 },                    \
				.pool = { .period_shift = 22, .burst = 256 },                      \
				.own = { .period_shift = 26, .burst = 16 } })

static __always_inline enum wait_state classify(unsigned int state)
{
	if (!state)
		return STATE_PREEMPTED;
	if (state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN))
		return STATE_STOPPED;
	if ((state & (TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT)) && !(state & TASK_NOLOAD))
		return STATE_UNINTERRUPTIBLE;
	return STATE_SLEEPING;
}

static __always_inline void describe_task(struct task_record *record, struct task_struct *task,
					  const struct task_slot *slot)
{
	record->kind = RECORD_TASK;
	record->first_tid = slot->tid;
	record->born_ns = slot->born_ns;
	identify(&record->task, task, slot);
	__builtin_memcpy(record->counters, slot->counters, sizeof(record->counters));
}

/* The same helper for ended and for open waits, so that both land in one row. */
static __always_inline void take_kernel_stack(struct kernel_sample *sample,
					      struct task_struct *task)
{
	set_frames(sample, bpf_get_task_stack(task, sample->frames, sizeof(sample->frames), 0));
	sample->wait.has_user_stack = has_user_stack(task);
}

/* Sends the sample of an ended wait. If the ring is full, the wait falls back on its counter. */
static __always_inline void send_wait(struct sched_cpu *cpu, struct task_slot *slot,
				      struct user_sample *sample, uint64_t size)
{
	const struct wait_record *wait = &sample->kernel.wait;

	if (ring_send(sample, size))
		return;
	cpu->common.lost++;
	if (slot && !(cpu->pending & OPEN_REPORTED))
		wait_counter_add(&slot->counters[wait->type % WAIT_STATES],
				 wait->end_ns - wait->start_ns);
}

static __always_inline void send_pending(struct sched_cpu *cpu, bool with_user_stack)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct user_sample *sample = this_cpu(&samples);

	if (sample) {
		uint64_t size = with_user_stack ? copy_user_stack(sample, task, true) : 0;

		send_wait(cpu, slot_of(task), sample,
			  size ? size : kernel_sample_size(&sample->kernel));
	}
	cpu->pending = 0;
}

/* Task storage goes with its task, so the counters leave through the ring. */
static __always_inline void bury(struct sched_cpu *cpu, struct task_struct *task,
				 struct task_slot *slot)
{
	struct task_record record = { .dead = true };
	uint64_t count = 0;

	slot->dead = true;
	for (int state = 0; state < WAIT_STATES; state++)
		count += slot->counters[state].count;
	if (!count)
		return;
	describe_task(&record, task, slot);
	if (ring_send(&record, sizeof(record)))
		return;
	cpu->common.lost++;
	for (int state = 0; state < WAIT_STATES; state++) {
		cpu->unburied[state].count +=
			slot->counters[state].count - slot->listed[state].count;
		cpu->unburied[state].total_ns +=
			slot->counters[state].total_ns - slot->listed[state].total_ns;
	}
}

static __always_inline void depart(struct sched_cpu *cpu, struct task_struct *task,
				   struct task_slot *slot, unsigned int state, uint64_t now)
{
	if (open_start_ns(slot->open))
		cpu->common.unmatched++;
	if (state & TASK_DEAD)
		bury(cpu, task, slot);
	if ((state & TASK_DEAD) || !passes_filters(task, bpf_get_smp_processor_id()))
		WRITE_ONCE(slot->open, WORD_IGNORED);
	else
		WRITE_ONCE(slot->open, open_word(now, classify(state)));
}

static __always_inline void arrive(struct sched_cpu *cpu, struct task_struct *task,
				   struct task_slot *slot, uint64_t now)
{
	uint64_t word = exchange(&slot->open, WORD_RUNNING);
	uint64_t duration_ns = now - open_start_ns(word), cutoff_ns;

	if (!open_start_ns(word)) {
		cpu->common.unmatched += word == WORD_RUNNING;
		return;
	}
	if ((int64_t)duration_ns < 0) {
		now = open_start_ns(word);
		duration_ns = 0;
	}

	bool chosen =
		choose_stack(&cpu->common, SCHED_RATES, &slot->allowance_ns, word, now, &cutoff_ns);
	bool single = chosen || (word & OPEN_REPORTED);

	if (!single) {
		wait_counter_add(&slot->counters[word & OPEN_STATE], duration_ns);
		if (!is_direct(duration_ns) || !may_send_direct(&cpu->common, now))
			return;
	}

	struct user_sample *sample = this_cpu(&samples);

	if (!sample)
		return;

	struct kernel_sample *kernel = &sample->kernel;

	describe_wait(&kernel->wait, single ? RECORD_WAIT : RECORD_DIRECT, word & OPEN_STATE, word,
		      now);
	identify(&kernel->wait.task, task, slot);
	kernel->wait.cutoff_ns = cutoff_ns;
	if (!single) {
		cpu->common.direct_dropped += !ring_send(kernel, sizeof(kernel->wait));
		return;
	}
	if (chosen)
		take_kernel_stack(kernel, task);
	cpu->pending = word;
	if (!chosen || !has_resume_hook || !kernel->wait.has_user_stack) {
		send_wait(cpu, slot, sample, kernel_sample_size(kernel));
		cpu->pending = 0;
	}
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next,
	     unsigned int prev_state)
{
	struct task_slot *leaving = slot_of(prev), *coming = slot_of(next);
	struct sched_cpu *cpu = this_cpu(&cpus);

	if (!cpu)
		return 0;
	cpu->running = (uint64_t)next;

	/* The barrier keeps clang from testing (leaving | coming), which older verifiers refuse. */
	if (!leaving) {
		barrier_var(coming);
		if (!coming)
			return 0;
	}
	if (!READ_ONCE(control.start_ns))
		return 0;

	uint64_t now = bpf_ktime_get_ns();

	/* The kernel skipped the resume hook, and by now the user stack has moved on. */
	if (cpu->pending) {
		cpu->common.lost++;
		send_pending(cpu, false);
	}
	if (leaving)
		depart(cpu, prev, leaving, preempt ? 0 : prev_state, now);
	if (coming)
		arrive(cpu, next, coming, now);
	return 0;
}

/* sched_switch runs in the old task's address space. These hooks run just after, in the new. */
SEC("kprobe")
int resume_kprobe(void *context)
{
	struct sched_cpu *cpu = this_cpu(&cpus);

	if (cpu && cpu->pending)
		send_pending(cpu, true);
	return 0;
}

SEC("tp_btf/sched_exit_tp")
int BPF_PROG(resume_tracepoint, bool is_switch)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct sched_cpu *cpu = this_cpu(&cpus);

	if (!cpu || !is_switch)
		return 0;
	/* Some kernels skip sched_switch for certain outgoing tasks. The wait has ended even so. */
	if (cpu->running != (uint64_t)task) {
		struct task_slot *slot = slot_of(task);

		cpu->running = (uint64_t)task;
		if (slot && open_start_ns(slot->open))
			arrive(cpu, task, slot, bpf_ktime_get_ns());
	}
	if (cpu->pending)
		send_pending(cpu, true);
	return 0;
}

/* Opens a wait for a task that has not switched since counting began. */
static __always_inline void adopt(struct task_struct *task, struct task_slot *slot)
{
	if (READ_ONCE(slot->open) || task->on_cpu || task->exit_state ||
	    slot->born_ns >= control.start_ns)
		return;

	uint64_t word = WORD_IGNORED;

	if (passes_filters(task, task->thread_info.cpu))
		word = open_word(control.start_ns, OPEN_EARLY | classify(task->__state));
	__sync_val_compare_and_swap(&slot->open, 0, word);
}

/* Reading another task's memory takes its mmap_lock, and would hang pxtop along with the task. */
static __always_inline bool memory_is_readable(const struct task_struct *task)
{
	const struct mm_struct *mm = task->mm;

	return !bpf_core_field_exists(mm->mmap_lock.count) ||
	       !(mm->mmap_lock.count.counter & RWSEM_WRITER_OR_WAITERS);
}

static __always_inline void send_open_stack(struct task_struct *task, struct task_slot *slot,
					    uint64_t word)
{
	struct user_sample *sample = array_at(&samples, census_sample);
	int64_t *allowed = open_start_ns(word) <= census.old_before_ns ? &census.old_stacks
								       : &census.young_stacks;

	if (!sample || *allowed <= 0 || !ring_has_room())
		return;
	--*allowed;

	struct kernel_sample *kernel = &sample->kernel;
	bool readable = memory_is_readable(task);

	describe_wait(&kernel->wait, RECORD_STACK, word & OPEN_STATE, word, bpf_ktime_get_ns());
	identify(&kernel->wait.task, task, slot);
	take_kernel_stack(kernel, task);

	uint64_t size = readable ? copy_user_stack(sample, task, false) : 0;

	if (!size)
		size = kernel_sample_size(kernel);
	/* If the word is unchanged, the task stayed off the CPU and the copy is of one moment. */
	if (READ_ONCE(slot->open) != word || !ring_send(sample, size))
		return;
	census.bytes -= (int64_t)size;
	if (readable)
		__sync_val_compare_and_swap(&slot->open, word, word | OPEN_STACKED);
}

/* Lists each task's counters and open wait, and sends each open wait's stack once. */
SEC("iter.s/task")
int sched_census(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct task_slot *slot = task ? slot_of(task) : NULL;
	struct task_record record = { 0 };

	if (!slot || slot->dead)
		return 0;
	/* Ends this read so that the ring gets drained. The next read starts at the same task. */
	if (census.bytes <= 0)
		return 1;
	adopt(task, slot);

	uint64_t word = READ_ONCE(slot->open);

	if (open_start_ns(word) && swap_if(&slot->open, word, word | OPEN_REPORTED))
		record.open = word | OPEN_REPORTED;
	describe_task(&record, task, slot);
	if (bpf_seq_write(context->meta->seq, &record, sizeof(record)))
		return 0;
	__builtin_memcpy(slot->listed, record.counters, sizeof(slot->listed));
	for (int state = 0; state < WAIT_STATES; state++) {
		if (record.counters[state].max_ns)
			__sync_val_compare_and_swap(&slot->counters[state].max_ns,
						    record.counters[state].max_ns, 0);
	}
	if (record.open && !(record.open & OPEN_STACKED))
		send_open_stack(task, slot, record.open);
	return 0;
}
