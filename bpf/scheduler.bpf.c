/*
 * The scheduler collector. It times each wait, which is a stretch that a target spends off the CPU,
 * and each run between waits. It feeds the offcpu and threads views, gives the lock view its
 * futexes and owners, and the cpu view its running times and samples (run_sample.bpf.h).
 *
 * A task's state is the word `open` in its task storage (tasks.h), which the hooks move like this:
 *
 *   sched_switch, as prev  switch_out() opens a wait: the word gets the time and the task's
 *                          state. If the task sleeps in futex(), it notes which futex.
 *   sched_waking           on_waking() notes the time and the waker, draws for a sample (budget.h),
 *                          and for a lock works out the owner (waker.bpf.h).
 *   sched_switch, as next  switch_in() sets OPEN_RUNNING and ends the wait, which is either
 *                          counted or sent as a record (wait_end.bpf.h).
 *   the resume hook        adds the object and the user stack to a sampled wait. It is
 *                          sched_exit_tp, or else a kprobe on finish_task_switch().
 *   the task iterator      at each tick, reports the task's counters and marks an open wait
 *                          OPEN_REPORTED, so that its end is sent (task_iterator.bpf.h).
 *
 * On a busy machine these hooks run only in bursts. Sweeps of a second iterator then keep the word
 * up to date, and give the totals (task_sample.bpf.h).
 *
 * A futex wait takes the same path. note_futex() reads it from the saved registers (futex.bpf.h),
 * and futex_classify.bpf.h tells whether it is a lock. At its end it is sent with the futex's
 * identity, or counted in two places: in the task's storage for offcpu, and by futex in a counter
 * table for the lock view. src/collect/bpf/futexes.h takes it from there.
 */
#include "run_sample.bpf.h"
#include "task_iterator.bpf.h"
#include "wait_end.bpf.h"

/* Of the sampled waits that do not need their waker's stack, one in this many gets it. */
#define WAITS_PER_WAKER_STACK 4

/*
 * Sends a task's counters through the ring. The iterator no longer finds a task that is exiting,
 * and that task may be preempted for long before it dies. Returns false if the ring is full.
 */
static OUT_OF_LINE bool send_counters(struct sched_cpu *cpu, struct task_struct *task,
				      struct task_storage *storage)
{
	if (!storage->run.on_cpu && !storage->has_held_lock)
		return true;
	describe_task(&cpu->last_record, task, storage, 0);
	if (!ring_send(&cpu->last_record, sizeof(cpu->last_record)))
		return false;
	note_reported(storage, &cpu->last_record);
	return true;
}

/*
 * Task storage is freed with its task, so the counters are sent at the last switch. If the ring is
 * full, what user space has not seen is kept in this CPU's totals, without the task's name.
 */
static OUT_OF_LINE void flush_at_exit(struct sched_cpu *cpu, struct task_struct *task,
				      struct task_storage *storage)
{
	storage->dead = true;
	if (send_counters(cpu, task, storage))
		return;
	cpu->common.lost++;
	for (int index = 0; index < WAIT_CLASSES; index++) {
		cpu->unflushed[index].count +=
			storage->counters[index].count - storage->reported[index].count;
		cpu->unflushed[index].total_ns +=
			storage->counters[index].total_ns - storage->reported[index].total_ns;
		cpu->unflushed[index].runnable_ns +=
			storage->counters[index].runnable_ns - storage->reported[index].runnable_ns;
	}
}

/* If the task is going to sleep in a futex call, fills in storage->futex. */
static OUT_OF_LINE void note_futex(struct task_struct *task, struct task_storage *storage,
				   uint64_t now)
{
	struct futex_call call = { 0 };

	if (!read_futex(task, &call, &storage->futex))
		return;
	read_lock_words(&call, &storage->futex, task, true);
	identify_futex(&storage->futex, &call, task, true, &storage->mapping, now);
	begin_futex_attribution(storage);
}

/* Ends the task's run and opens its wait. `state` is the kernel's, or 0 for a preemption. */
static __always_inline void switch_out(struct sched_cpu *cpu, struct task_struct *task,
				       struct task_storage *storage, unsigned int state,
				       struct clocks clocks)
{
	uint64_t now = clocks.now, since_ns = READ_ONCE(sched_control.all_since_ns);
	bool passes = passes_filters(task, storage, bpf_get_smp_processor_id());

	/* A wait is still open if no hook saw the task come back. */
	if (open_start_ns(storage->open))
		cpu->common.unmatched++;
	if (passes && ran_from_start(storage, since_ns))
		storage->run.on_cpu = stopwatch_start(0, traced_since(storage, since_ns));
	stop_running(&storage->run, task, clocks);
	if (state & TASK_DEAD)
		flush_at_exit(cpu, task, storage);
	else if (task->exit_state)
		send_counters(cpu, task, storage);
	storage->futex = (struct futex_wait){ 0 };
	storage->draw.is_drawn = false;
	storage->switches = (uint32_t)switches_of(task);
	if ((state & TASK_DEAD) || !passes) {
		WRITE_ONCE(storage->open, OPEN_IGNORED);
		return;
	}

	enum wait_state wait_state = classify_state(task, state);

	if (wait_state == STATE_SLEEPING && may_await_futex(task, state))
		note_futex(task, storage, now);
	else if (state && is_in_iowait(task))
		note_disk_requests(&storage->disk, task);
	WRITE_ONCE(storage->open, should_time_wait(task, storage, &storage->futex)
					  ? open_word(now, wait_state)
					  : 0);
}

/* Ends the task's wait and starts its run. */
static __always_inline void switch_in(struct sched_cpu *cpu, struct task_struct *task,
				      struct task_storage *storage, struct clocks clocks)
{
	uint64_t word = exchange(&storage->open, OPEN_RUNNING);

	if (!word)
		word = word_before_first_run(task, storage);
	else if (is_word_stale(task, storage))
		word = OPEN_IGNORED;

	uint64_t start_ns = open_start_ns(word);

	if (READ_ONCE(sched_control.all_since_ns) &&
	    passes_filters(task, storage, bpf_get_smp_processor_id())) {
		start_running(&storage->run, task, clocks);
		cpu->sampling.runs_target = true;
	}
	if (start_ns)
		end_wait(cpu, task, storage, word, clocks.now > start_ns ? clocks.now : start_ns);
	else /* If it is already running, no hook saw it leave. */
		cpu->common.unmatched += word == OPEN_RUNNING;
	storage->woken_ns = 0;
}

static OUT_OF_LINE void send_waker(void *context, struct culprit_record *waker, uint64_t now)
{
	struct user_sample *sample = scratch_for(SCRATCH_OF_WAKERS);
	struct task_struct *task = bpf_get_current_task_btf();
	const struct task_storage *storage = storage_of(task);

	if (sample)
		send_waker_stack(context, sample, waker,
				 storage && is_in_target(task, storage, settings.cgroup_hierarchy,
							 settings.cgroup_id),
				 now);
}

/*
 * A long wait always gets its waker's stack. So does one that the stack helps to explain: for a
 * kernel lock, for I/O, or on a futex of unknown kind. For the rest a fraction is enough.
 */
static __always_inline bool wants_waker_stack(struct task_struct *woken,
					      const struct task_storage *storage,
					      uint64_t duration_ns, uint64_t now)
{
	return duration_ns >= storage->draw.cutoff_ns || storage->futex.hint == HINT_FUTEX ||
	       awaited_lock(woken, storage) || is_in_iowait(woken) ||
	       is_one_in(WAITS_PER_WAKER_STACK, now);
}

/* The task was frozen in its sleep since the last tick, so its wait counts as stopped. */
static OUT_OF_LINE void note_thaw(struct task_storage *storage)
{
	uint64_t word = READ_ONCE(storage->open);

	if (open_start_ns(word) && (word & OPEN_STATE) != STATE_STOPPED)
		reopen(storage, word, STATE_STOPPED, iterator_control.until_ns);
}

/*
 * Runs in the waker. On another CPU the woken task may still be on its way out, with no wait open
 * yet.
 */
SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *woken)
{
	METER_HOOK(HOOKS_OF_SWITCHES);
	struct task_storage *storage = storage_of(woken);

	if (!storage || !READ_ONCE(control.start_ns) || is_word_stale(woken, storage))
		return 0;

	if (woken->__state & TASK_FROZEN)
		note_thaw(storage);

	const struct lock_wait *lock = awaited_lock(woken, storage);
	uint64_t start_ns = open_start_ns(READ_ONCE(storage->open));
	uint64_t lock_start_ns; /* of its wait for a kernel lock or a futex */

	if (lock)
		lock_start_ns = open_start_ns(lock->open);
	else
		lock_start_ns = storage->futex.identity ? start_ns : 0;

	if (!start_ns && !lock_start_ns && !READ_ONCE(sched_control.all_since_ns))
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct sched_cpu *cpu = this_cpu(&cpus);
	uint64_t now = bpf_ktime_get_ns();

	name_waker(ctx, &storage->waker, task);
	WRITE_ONCE(storage->woken_ns, now);
	storage->draw.is_drawn = false;
	if (!start_ns)
		start_ns = lock_start_ns;
	if (cpu && start_ns && start_ns < now &&
	    should_sample_wait(cpu, storage, now - start_ns, now) &&
	    wants_waker_stack(woken, storage, now - start_ns, now))
		send_waker(ctx, &storage->waker, now);
	if (storage->waker.context == CONTEXT_SOFTIRQ &&
	    (storage->draw.is_sampled || (storage->open & OPEN_STACK_SENT)))
		note_sender(storage, task);
	if (!lock && skips_attribution(storage))
		return 0;
	if (cpu && start_ns && cpu->sampling.time_ns > start_ns)
		blame_samples(&cpu->sampling, storage, start_ns, lock_start_ns);
	if (lock_start_ns)
		attribute_to_waker(storage, task, lock_start_ns, now);
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next,
	     unsigned int prev_state)
{
	METER_HOOK(HOOKS_OF_SWITCHES);
	struct task_storage *prev_storage = storage_of(prev), *next_storage = storage_of(next);
	struct sched_cpu *cpu = this_cpu(&cpus);

	if (!cpu)
		return 0;
	cpu->switched_to = (uint64_t)next;
	cpu->sampling.runs_target = false;
	switch_work(prev, next);

	/*
	 * The barrier keeps clang from testing the OR of the two pointers, which older verifiers
	 * refuse.
	 */
	if (!prev_storage) {
		barrier_var(next_storage);
		if (!next_storage)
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
	if (prev_storage)
		switch_out(cpu, prev, prev_storage, preempt ? 0 : prev_state, clocks);
	if (next_storage)
		switch_in(cpu, next, next_storage, clocks);
	return 0;
}

/*
 * The resume hooks, of which user space loads one. sched_switch runs in the old task's address
 * space, and so cannot read the new task's user stack. These run just after it, in the new task.
 * They are metered only when they have work.
 */
SEC("kprobe")
int resume_kprobe(void *context)
{
	struct sched_cpu *cpu = this_cpu(&cpus);

	if (!cpu || !cpu->pending)
		return 0;
	METER_HOOK(HOOKS_OF_SWITCHES);
	complete_pending(cpu);
	return 0;
}

static OUT_OF_LINE int resume(struct sched_cpu *cpu)
{
	METER_HOOK(HOOKS_OF_SWITCHES);
	struct task_struct *task = bpf_get_current_task_btf();

	/*
	 * Some kernels run no hook in certain tasks, not even as they leave the CPU. If
	 * sched_switch did not see this task arrive, its wait is ended here.
	 */
	if (cpu->switched_to != (uint64_t)task) {
		struct task_storage *storage = storage_of(task);

		if (storage && open_start_ns(storage->open))
			switch_in(cpu, task, storage, read_clocks(task));
	}
	if (cpu->pending)
		complete_pending(cpu);
	return 0;
}

SEC("tp_btf/sched_exit_tp")
int BPF_PROG(resume_tracepoint, bool is_switch)
{
	uint64_t task = bpf_get_current_task();
	struct sched_cpu *cpu = this_cpu(&cpus);

	/* One branch tests for both cases of resume(), since this runs after every switch. */
	if (cpu && ((cpu->switched_to ^ task) | cpu->pending) && is_switch)
		resume(cpu);
	return 0;
}
