/* Reads the wait of a task that is off its CPU, for the scheduler collector's two iterators. */
#pragma once

#include "off_cpu.bpf.h"

/*
 * Whether the task's mmap_lock is free of writers and waiters. Reading another task's memory takes
 * that lock, and would hang pxtop along with the task.
 */
static __always_inline bool memory_is_readable(const struct task_struct *task)
{
	const struct mm_struct *mm = BPF_CORE_READ(task, mm);

	if (!mm)
		return true;
	if (bpf_core_field_exists(mm->mmap_lock.count))
		return !(BPF_CORE_READ(mm, mmap_lock.count.counter) & RWSEM_WRITER_OR_WAITERS);

	const struct rw_semaphore___rt *lock = (const void *)&mm->mmap_lock;

	return BPF_CORE_READ(lock, rwbase.readers.counter) < 0;
}

/*
 * Reads the futex of a blocked task, all but its identity. Returns whether the lock view is to
 * count the wait.
 */
static __always_inline bool read_other_futex(struct task_struct *task, enum wait_state state,
					     struct futex_call *call, struct futex_wait *futex)
{
	*futex = (struct futex_wait){ 0 };
	if (state != STATE_SLEEPING || !read_futex(task, call, futex))
		return false;
	if (may_be_glibc_lock(call) && memory_is_readable(task))
		read_lock_words(call, futex, task, false);
	return true;
}

/* A futex's holder is read again, since the lock may have changed hands. */
static __always_inline uint32_t present_holder(struct task_struct *task,
					       const struct task_storage *storage)
{
	struct futex_call call = { 0 };
	struct futex_wait futex;

	if (!storage->futex.identity ||
	    !read_other_futex(task, classify_state(task, task->__state), &call, &futex))
		return 0;
	return futex.holder;
}

static __always_inline void note_if_holder(struct task_storage *storage)
{
	if (iterator_control.holders[storage->tid % HOLDER_SLOTS] == storage->tid)
		storage->has_held_lock = true;
}

/* Whether the task has not run since it had switched so many times. */
static __always_inline bool stays_off_cpu(const struct task_struct *task, uint32_t switches)
{
	return !READ_ONCE(task->on_cpu) &&
	       (uint32_t)(READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw)) == switches;
}

/* Notices that the freezer of cgroup v1 has frozen or thawed a sleeper: see reopen(). */
static __always_inline void follow_freezer(struct task_struct *task, struct task_storage *storage,
					   uint64_t last_seen_ns)
{
	uint64_t word = READ_ONCE(storage->open);
	unsigned int state = task->__state;

	if (!open_start_ns(word) || task->on_cpu)
		return;
	if ((state & TASK_FROZEN) && (word & OPEN_STATE) != STATE_STOPPED)
		reopen(storage, word, STATE_STOPPED, last_seen_ns);
	else if ((word & OPEN_STATE) == STATE_STOPPED && (state & TASK_FREEZABLE) &&
		 classify_state(task, state) != STATE_STOPPED)
		reopen(storage, word, classify_state(task, state), last_seen_ns);
}

/* Returns whether the stack was sent whole. `switches` is the task's count when the wait began. */
static OUT_OF_LINE bool send_open_stack(struct task_struct *task, struct task_storage *storage,
					uint64_t word, uint32_t switches)
{
	struct user_sample *sample = scratch_for(SCRATCH_OF_ITERATOR);

	if (!sample || !stays_off_cpu(task, switches) || !ring_has_room())
		return false;

	struct kernel_sample *kernel = &sample->kernel;
	bool readable = memory_is_readable(task);

	describe_off_cpu(&kernel->wait, RECORD_STACK, task, storage, word, bpf_ktime_get_ns());
	take_kernel_stack(kernel, task);
	send_object(&kernel->wait, task, storage, cpu_count);

	bool had_layout = has_layout(task);
	uint64_t size = readable ? copy_user_sample(sample, task, false) : 0;

	if (!size)
		size = kernel_sample_size(kernel);
	/* If the task has stayed off the CPU, the copy is of one moment. */
	if (!stays_off_cpu(task, switches) || READ_ONCE(storage->open) != word ||
	    !ring_send(sample, size))
		return false;
	iterator_control.bytes -= (int64_t)size;
	if (readable)
		storage->had_layout = had_layout;
	return readable;
}

/* A process's first stack may be what shows that it has a runtime, and then lacks that part. */
static __always_inline bool wants_stack(struct task_struct *task,
					const struct task_storage *storage, uint64_t word)
{
	return word && (!(word & OPEN_STACK_SENT) || (!storage->had_layout && has_layout(task)));
}
