/* What the scheduler's hooks and its iterator share: their maps, and how they describe a wait. */
#pragma once

#include "io_uring.bpf.h"
#include "lock_call.bpf.h"
#include "waker.bpf.h"

/* It walks the kernel's own files and sockets, so the unit tests have a stand-in. */
#ifdef __bpf__
#include "object_hooks.bpf.h"
#endif

MAPPED_ARRAY(cpus, struct sched_cpu);
MAPPED_ARRAY(counter_tables, struct futex_counter);

/* Scratch space for samples, in the order of enum scratch. User space sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
} samples SEC(".maps");

FIXED_AT_LOAD uint32_t cpu_count = 0;
struct sched_control sched_control;

struct iterator_control iterator_control;

static __always_inline struct user_sample *scratch_for(enum scratch use)
{
	uint32_t cpu = use == SCRATCH_OF_ITERATOR ? 0 : bpf_get_smp_processor_id();

	return array_at(&samples, use * cpu_count + cpu);
}

/* Whether the task has left a CPU unseen, between bursts, since its open word was written. */
static __always_inline bool is_word_stale(const struct task_struct *task,
					  const struct task_storage *storage)
{
	return is_in_bursts() && READ_ONCE(storage->switches) != (uint32_t)switches_of(task);
}

/*
 * Changes the state of an open wait, since the freezer of cgroup v1 changes a sleeper's state in
 * place, with no switch and no tracepoint. If the wait has been reported, a new one begins at the
 * last tick, which is when the old state was last seen.
 */
static __always_inline bool reopen(struct task_storage *storage, uint64_t word,
				   enum wait_state state, uint64_t last_tick_ns)
{
	uint64_t changed = (word & ~(uint64_t)(OPEN_STATE | OPEN_STACK_SENT)) | state;

	if (word & OPEN_REPORTED) {
		if (open_start_ns(word) >= last_tick_ns)
			return false;
		changed = open_word(last_tick_ns, state);
	}
	return compare_and_swap(&storage->open, word, changed);
}

/*
 * What is known of a wait's cause. Its stack cannot tell all this, because the kernel leaves the
 * frames of locking and of io_schedule() out of a blocked task's stack.
 */
static __always_inline enum wait_hint
hint_of(struct task_struct *task, const struct task_storage *storage, enum wait_state state)
{
	if (storage->futex.hint)
		return storage->futex.hint;
	if (awaited_lock(task, storage))
		return HINT_KERNEL_LOCK;
	if (is_in_iowait(task) && awaits_completions(task, state))
		return storage->disk.are_new ? HINT_IO_URING_DISK : HINT_IO_URING;
	if (is_in_iowait(task))
		return HINT_IO;
	if (state == STATE_SLEEPING && call_number(saved_registers(task)) == CALL_RESTART)
		return HINT_RESUMED_SLEEP;
	return HINT_NONE;
}

/* A preempted task has been runnable all along. */
static __always_inline uint64_t woken_at(const struct task_storage *storage, uint64_t word)
{
	return (word & OPEN_STATE) == STATE_PREEMPTED ? open_start_ns(word)
						      : READ_ONCE(storage->woken_ns);
}

static __always_inline void describe_task(struct task_record *record, struct task_struct *task,
					  const struct task_storage *storage, uint64_t until_ns)
{
	record->kind = RECORD_TASK;
	record->dead = storage->dead;
	record->first_tid = storage->tid;
	record->born_ns = storage->born_ns;
	record->sites = storage->sites;
	identify(&record->task, task, storage);
	read_run_time(record, &storage->run, task, until_ns);
	__builtin_memcpy(record->counters, storage->counters, sizeof(record->counters));
}

/* Notes that user space has the record. Each maximum is reset, unless it has changed meanwhile. */
static __always_inline void note_reported(struct task_storage *storage,
					  const struct task_record *record)
{
	for (int index = 0; index < WAIT_CLASSES; index++) {
		const struct wait_counter *counter = &record->counters[index];

		storage->reported[index] =
			(struct wait_sums){ .count = counter->count,
					    .total_ns = counter->total_ns,
					    .runnable_ns = counter->runnable_ns };
		__sync_val_compare_and_swap(&storage->counters[index].max_ns, counter->max_ns, 0);
	}
}

static __always_inline void describe_off_cpu(struct wait_record *wait, enum record_kind kind,
					     struct task_struct *task,
					     const struct task_storage *storage, uint64_t word,
					     uint64_t now)
{
	describe_wait(wait, kind, word & OPEN_STATE, word, now);
	identify(&wait->task, task, storage);
	wait->hint = hint_of(task, storage, word & OPEN_STATE);
	wait->sites = storage->sites;
	wait->futex_site = storage->futex.site;
	if ((word & OPEN_STATE) != STATE_PREEMPTED)
		wait->site = call_site_of(task);
	wait->woken_ns = woken_at(storage, word);
	wait->address = storage->futex.identity;
	wait->label.address_or_id = storage->futex.address;
	wait->label.holder = storage->futex.holder;
	if ((word & OPEN_STATE) != STATE_PREEMPTED && storage->woken_ns)
		wait->waker = storage->waker;
	if (storage->futex.identity == storage->attribution.lock) {
		wait->owner = storage->attribution.owner;
		wait->hold_ns = storage->attribution.hold_ns;
	}
}

/*
 * Ended and open waits use the same BPF helper, so that their frames match and they land in one
 * row.
 */
static __always_inline void take_kernel_stack(struct kernel_sample *sample,
					      struct task_struct *task)
{
	set_frames(sample, bpf_get_task_stack(task, sample->frames, sizeof(sample->frames), 0));
	sample->wait.has_user_stack = has_user_stack(task);
}

/* For the lock view alone, only waits for locks, and those of known holders, are timed. */
static __always_inline bool should_time_wait(struct task_struct *task,
					     const struct task_storage *storage,
					     const struct futex_wait *futex)
{
	return READ_ONCE(sched_control.all_since_ns) || futex->identity || storage->has_held_lock ||
	       is_in_lock_call(saved_registers(task));
}

/* A task that was added to the target has no time from before then. */
static __always_inline uint64_t traced_since(const struct task_storage *storage, uint64_t since_ns)
{
	return since_ns && storage->followed_ns > since_ns ? storage->followed_ns : since_ns;
}

/* Whether the task is older than the timing of all waits, and no run of it has been timed yet. */
static __always_inline bool ran_from_start(const struct task_storage *storage, uint64_t since_ns)
{
	return !READ_ONCE(storage->run.on_cpu) &&
	       storage->born_ns < traced_since(storage, since_ns);
}

/*
 * The open word of a task that has never run, or 0. Such a task has been waiting on a run queue
 * since its birth, though no switch put it there.
 */
static OUT_OF_LINE uint64_t word_before_first_run(const struct task_struct *task,
						  const struct task_storage *storage)
{
	uint64_t since_ns = READ_ONCE(sched_control.all_since_ns);

	if (!since_ns || storage->born_ns < since_ns || task->nvcsw || task->nivcsw ||
	    !passes_filters(task, storage, task->thread_info.cpu))
		return 0;
	return open_word(storage->born_ns, STATE_PREEMPTED);
}
