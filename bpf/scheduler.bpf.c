/* Times every stretch that a task of the target spends off the CPU, and those on a futex again. */
#include "census.bpf.h"
#include "wait_end.bpf.h"

#define WAITS_PER_WAKER_STACK 4

/* A task that is exiting has left the iterator's sight, and may be preempted for long after that.
 */
static SELDOM bool send_counters(struct sched_cpu *cpu, struct task_struct *task,
				 struct task_slot *slot)
{
	if (!slot->run.on_cpu && !slot->has_owned)
		return true;
	describe_task(&cpu->last_record, task, slot, 0);
	if (!ring_send(&cpu->last_record, sizeof(cpu->last_record)))
		return false;
	note_listed(slot, &cpu->last_record);
	return true;
}

/* Task storage goes with its task, so the counters leave through the ring. */
static SELDOM void bury(struct sched_cpu *cpu, struct task_struct *task, struct task_slot *slot)
{
	slot->dead = true;
	if (send_counters(cpu, task, slot))
		return;
	cpu->common.lost++;
	for (int index = 0; index < WAIT_CLASSES; index++) {
		cpu->unburied[index].count +=
			slot->counters[index].count - slot->listed[index].count;
		cpu->unburied[index].total_ns +=
			slot->counters[index].total_ns - slot->listed[index].total_ns;
		cpu->unburied[index].runnable_ns +=
			slot->counters[index].runnable_ns - slot->listed[index].runnable_ns;
	}
}

static SELDOM void note_futex(struct task_struct *task, struct task_slot *slot, uint64_t now)
{
	struct futex_call call = { 0 };

	if (!read_futex(task, &call, &slot->futex))
		return;
	read_lock_words(&call, &slot->futex, task, true);
	identify_futex(&slot->futex, &call, task, true, &slot->mapping, now);
	begin_blame_for_futex(slot);
}

static __always_inline void depart(struct sched_cpu *cpu, struct task_struct *task,
				   struct task_slot *slot, unsigned int state, struct clocks clocks)
{
	uint64_t now = clocks.now, since_ns = READ_ONCE(sched_control.all_since_ns);
	bool passes = passes_filters(task, bpf_get_smp_processor_id());

	if (open_start_ns(slot->open))
		cpu->common.unmatched++;
	if (passes && ran_from_start(slot, since_ns))
		slot->run.on_cpu = started(0, since_ns);
	stop_running(&slot->run, task, clocks);
	if (state & TASK_DEAD)
		bury(cpu, task, slot);
	else if (task->exit_state)
		send_counters(cpu, task, slot);
	slot->futex = (struct futex_wait){ 0 };
	slot->ticket.is_drawn = false;
	if ((state & TASK_DEAD) || !passes) {
		WRITE_ONCE(slot->open, WORD_IGNORED);
		return;
	}

	enum wait_state wait_state = classify(task, state);

	if (wait_state == STATE_SLEEPING && may_await_futex(task, state))
		note_futex(task, slot, now);
	else if (state && is_in_iowait(task))
		note_disk_requests(&slot->disk, task);
	WRITE_ONCE(slot->open, is_wanted(slot, &slot->futex) ? open_word(now, wait_state) : 0);
}

static __always_inline void arrive(struct sched_cpu *cpu, struct task_struct *task,
				   struct task_slot *slot, struct clocks clocks)
{
	uint64_t word = exchange(&slot->open, WORD_RUNNING);

	if (!word)
		word = word_before_first_run(task, slot);

	uint64_t start_ns = open_start_ns(word);

	if (READ_ONCE(sched_control.all_since_ns) &&
	    passes_filters(task, bpf_get_smp_processor_id()))
		start_running(&slot->run, task, clocks);
	if (start_ns)
		end_wait(cpu, task, slot, word, clocks.now > start_ns ? clocks.now : start_ns);
	else
		cpu->common.unmatched += word == WORD_RUNNING;
	slot->woken_ns = 0;
}

static SELDOM void send_waker(void *context, struct culprit_record *waker, uint64_t now)
{
	struct user_sample *sample = array_at(&samples, cpu_count + bpf_get_smp_processor_id());
	struct task_struct *task = bpf_get_current_task_btf();

	if (sample)
		send_waker_stack(context, sample, waker,
				 slot_of(task) && in_cgroup(task, settings.cgroup_hierarchy,
							    settings.cgroup_id),
				 now);
}

/* A waker's stack may tell what a futex or an io_uring is. Of the rest, a part will do. */
static __always_inline bool wants_waker_stack(struct task_struct *woken,
					      const struct task_slot *slot, uint64_t duration_ns,
					      uint64_t now)
{
	return duration_ns >= slot->ticket.cutoff_ns || slot->futex.hint == HINT_FUTEX ||
	       awaited_lock(woken, slot) || is_in_iowait(woken) ||
	       is_one_in(WAITS_PER_WAKER_STACK, now);
}

static SELDOM void note_thaw(struct task_slot *slot)
{
	uint64_t word = READ_ONCE(slot->open);

	if (open_start_ns(word) && (word & OPEN_STATE) != STATE_STOPPED)
		reopen(slot, word, STATE_STOPPED, census.until_ns);
}

/* It runs in the waker. On another CPU the task may still be on its way out, with no wait open. */
SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *woken)
{
	struct task_slot *slot = slot_of(woken);

	if (!slot || !READ_ONCE(control.start_ns))
		return 0;

	if (woken->__state & TASK_FROZEN)
		note_thaw(slot);

	const struct lock_wait *lock = awaited_lock(woken, slot);
	uint64_t start_ns = open_start_ns(READ_ONCE(slot->open));
	uint64_t lock_start_ns = lock			? open_start_ns(lock->open)
				 : slot->futex.identity ? start_ns
							: 0;

	if (!start_ns && !lock_start_ns && !READ_ONCE(sched_control.all_since_ns))
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct sched_cpu *cpu = this_cpu(&cpus);
	uint64_t now = bpf_ktime_get_ns();

	name_waker(ctx, &slot->waker, task);
	WRITE_ONCE(slot->woken_ns, now);
	slot->ticket.is_drawn = false;
	start_ns = start_ns ? start_ns : lock_start_ns;
	if (cpu && start_ns && start_ns < now && choose_wait(cpu, slot, now - start_ns, now) &&
	    wants_waker_stack(woken, slot, now - start_ns, now))
		send_waker(ctx, &slot->waker, now);
	if (lock_start_ns)
		blame_waker(slot, task, lock_start_ns, now);
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next,
	     unsigned int prev_state)
{
	struct task_slot *leaving = slot_of(prev), *coming = slot_of(next);
	struct sched_cpu *cpu = this_cpu(&cpus);

	if (!cpu)
		return 0;
	cpu->switched_to = (uint64_t)next;
	switch_work(prev, next);

	/* The barrier keeps clang from testing (leaving | coming), which older verifiers refuse. */
	if (!leaving) {
		barrier_var(coming);
		if (!coming)
			return 0;
	}
	if (!READ_ONCE(control.start_ns))
		return 0;

	struct clocks clocks = read_clocks(next);

	/* The kernel skipped the resume hook, and by now the user stack has moved on. */
	if (cpu->pending) {
		cpu->common.lost++;
		send_pending(cpu, false);
	}
	if (leaving)
		depart(cpu, prev, leaving, preempt ? 0 : prev_state, clocks);
	if (coming)
		arrive(cpu, next, coming, clocks);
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

static SELDOM void resume(struct sched_cpu *cpu)
{
	struct task_struct *task = bpf_get_current_task_btf();

	/* Some kernels run no hook in certain tasks, not even as they leave. The wait has ended. */
	if (cpu->switched_to != (uint64_t)task) {
		struct task_slot *slot = slot_of(task);

		if (slot && open_start_ns(slot->open))
			arrive(cpu, task, slot, read_clocks(task));
	}
	if (cpu->pending)
		send_pending(cpu, true);
}

SEC("tp_btf/sched_exit_tp")
int BPF_PROG(resume_tracepoint, bool is_switch)
{
	uint64_t task = bpf_get_current_task();
	struct sched_cpu *cpu = this_cpu(&cpus);

	if (cpu && ((cpu->switched_to ^ task) | cpu->pending) && is_switch)
		resume(cpu);
	return 0;
}
