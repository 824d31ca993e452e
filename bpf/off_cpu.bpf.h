/* What the scheduler's hooks and its iterator share: their maps, and how they describe a wait. */
#pragma once

#include "io_uring.bpf.h"
#include "waker.bpf.h"

MAPPED_ARRAY(cpus, struct sched_cpu);
MAPPED_ARRAY(banks, struct futex_counter);

/*
 * A user_sample for each CPU's waiters, then one for its wakers, which can interrupt those, and a
 * last one for the iterator. User space sets the size.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
} samples SEC(".maps");

const volatile uint32_t cpu_count = 0;
struct sched_control sched_control;

struct census_budget census;

static __always_inline enum wait_state classify(const struct task_struct *task, unsigned int state)
{
	if (!state)
		return STATE_PREEMPTED;
	if (state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN))
		return STATE_STOPPED;
	if ((state & (TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT)) && !(state & TASK_NOLOAD))
		return STATE_UNINTERRUPTIBLE;
	/* The freezer of cgroup v2 parks a task in an ordinary sleep. */
	if (may_be_freezable(state) && (task->jobctl & JOBCTL_TRAP_FREEZE))
		return STATE_STOPPED;
	return STATE_SLEEPING;
}

/*
 * The freezer of cgroup v1 changes a sleeper's state in place, with no switch and no tracepoint.
 * The wait begins anew in that state from the last tick, when it was last known to be as it was.
 */
static __always_inline bool reopen(struct task_slot *slot, uint64_t word, enum wait_state state,
				   uint64_t last_tick_ns)
{
	uint64_t changed = (word & ~(uint64_t)(OPEN_STATE | OPEN_STACKED)) | state;

	if (word & OPEN_REPORTED) {
		if (open_start_ns(word) >= last_tick_ns)
			return false;
		changed = open_word(last_tick_ns, state);
	}
	return swap_if(&slot->open, word, changed);
}

/* A blocked task's stack lacks the frames of locking and of io_schedule(). */
static __always_inline enum wait_hint hint_of(struct task_struct *task,
					      const struct task_slot *slot, enum wait_state state)
{
	if (slot->futex.hint)
		return slot->futex.hint;
	if (awaited_lock(task, slot))
		return HINT_KERNEL_LOCK;
	if (is_in_iowait(task) && awaits_completions(task, state))
		return slot->disk.are_new ? HINT_IO_URING_DISK : HINT_IO_URING;
	if (is_in_iowait(task))
		return HINT_IO;
	if (state == STATE_SLEEPING && call_number(saved_registers(task)) == CALL_RESTART)
		return HINT_RESUMED_SLEEP;
	return HINT_NONE;
}

/* A preempted task has been runnable all along. */
static __always_inline uint64_t woken_at(const struct task_slot *slot, uint64_t word)
{
	return (word & OPEN_STATE) == STATE_PREEMPTED ? open_start_ns(word)
						      : READ_ONCE(slot->woken_ns);
}

static __always_inline void describe_task(struct task_record *record, struct task_struct *task,
					  const struct task_slot *slot, uint64_t until_ns)
{
	record->kind = RECORD_TASK;
	record->dead = slot->dead;
	record->first_tid = slot->tid;
	record->born_ns = slot->born_ns;
	record->sites = slot->sites;
	identify(&record->task, task, slot);
	read_run_time(record, &slot->run, task, until_ns);
	__builtin_memcpy(record->counters, slot->counters, sizeof(record->counters));
}

/* User space has the record. The maximum starts again, unless it has changed meanwhile. */
static __always_inline void note_listed(struct task_slot *slot, const struct task_record *record)
{
	for (int index = 0; index < WAIT_CLASSES; index++) {
		const struct wait_counter *counter = &record->counters[index];

		slot->listed[index] = (struct wait_sums){ .count = counter->count,
							  .total_ns = counter->total_ns,
							  .runnable_ns = counter->runnable_ns };
		__sync_val_compare_and_swap(&slot->counters[index].max_ns, counter->max_ns, 0);
	}
}

static __always_inline void describe_off_cpu(struct wait_record *wait, enum record_kind kind,
					     struct task_struct *task, const struct task_slot *slot,
					     uint64_t word, uint64_t now)
{
	describe_wait(wait, kind, word & OPEN_STATE, word, now);
	identify(&wait->task, task, slot);
	wait->hint = hint_of(task, slot, word & OPEN_STATE);
	wait->sites = slot->sites;
	wait->futex_site = slot->futex.site;
	wait->woken_ns = woken_at(slot, word);
	wait->address = slot->futex.identity;
	wait->label.place = slot->futex.address;
	wait->label.holder = slot->futex.holder;
	if ((word & OPEN_STATE) != STATE_PREEMPTED && slot->woken_ns)
		wait->waker = slot->waker;
	if (slot->futex.identity == slot->blame.lock)
		wait->owner = slot->blame.owner;
}

/* The same helper for ended and for open waits, so that both land in one row. */
static __always_inline void take_kernel_stack(struct kernel_sample *sample,
					      struct task_struct *task)
{
	set_frames(sample, bpf_get_task_stack(task, sample->frames, sizeof(sample->frames), 0));
	sample->wait.has_user_stack = has_user_stack(task);
}

/* For the lock view alone, only futexes and the waits of known lock holders are timed. */
static __always_inline bool is_wanted(const struct task_slot *slot, const struct futex_wait *futex)
{
	return READ_ONCE(sched_control.all_since_ns) || futex->identity || slot->has_owned;
}

static __always_inline bool ran_from_start(const struct task_slot *slot, uint64_t since_ns)
{
	return !READ_ONCE(slot->run.on_cpu) && slot->born_ns < since_ns;
}

/* A new task is on a run queue from its birth, though no switch has put it there. */
static SELDOM uint64_t word_before_first_run(const struct task_struct *task,
					     const struct task_slot *slot)
{
	uint64_t since_ns = READ_ONCE(sched_control.all_since_ns);

	if (!since_ns || slot->born_ns < since_ns || task->nvcsw || task->nivcsw ||
	    !passes_filters(task, task->thread_info.cpu))
		return 0;
	return open_word(slot->born_ns, STATE_PREEMPTED);
}
