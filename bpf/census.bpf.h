/* The scheduler collector's iterator, which visits every task at each tick. */
#pragma once

#include "off_cpu.bpf.h"

struct task_record census_record;

/* Reading another task's memory takes its mmap_lock, and would hang pxtop along with the task. */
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

/* All but its identity. Returns whether the lock view is to count the wait. */
static __always_inline bool read_other_futex(struct task_struct *task, struct futex_call *call,
					     struct futex_wait *futex)
{
	*futex = (struct futex_wait){ 0 };
	if (classify(task, task->__state) != STATE_SLEEPING || !read_futex(task, call, futex))
		return false;
	if (may_be_glibc_lock(call) && memory_is_readable(task))
		read_lock_words(call, futex, task, false);
	return true;
}

static __always_inline void adopt_wait(struct task_struct *task, struct task_slot *slot,
				       uint64_t since_ns)
{
	struct futex_wait *futex = &census_record.futex;
	struct futex_call call = { 0 };

	if (read_other_futex(task, &call, futex))
		identify_futex(futex, &call, task, false, NULL, 0);
	if (READ_ONCE(slot->open) || task->on_cpu || !is_wanted(slot, futex))
		return;
	slot->futex = *futex;
	if (futex->identity)
		begin_blame_for_futex(slot);
	__sync_val_compare_and_swap(
		&slot->open, 0,
		open_word(since_ns, OPEN_BEFORE_TRACING | classify(task, task->__state)));
}

/* Opens a wait or a run for a task that has not switched since counting began. */
static __always_inline void adopt(struct task_struct *task, struct task_slot *slot)
{
	uint64_t all_since_ns = sched_control.all_since_ns;
	uint64_t since_ns = all_since_ns      ? all_since_ns
			    : slot->has_owned ? census.until_ns
					      : control.start_ns;

	if (task->exit_state || (READ_ONCE(slot->open) && !ran_from_start(slot, all_since_ns)))
		return;
	if (slot->born_ns >= since_ns) {
		if (!task->on_cpu)
			__sync_val_compare_and_swap(&slot->open, 0,
						    word_before_first_run(task, slot));
		return;
	}
	if (!passes_filters(task, task->thread_info.cpu)) {
		__sync_val_compare_and_swap(&slot->open, 0, WORD_IGNORED);
		return;
	}
	if (task->on_cpu && all_since_ns)
		adopt_running(&slot->run, task, all_since_ns);
	if (READ_ONCE(slot->open))
		return;
	note_disk_requests(&slot->disk, task);
	slot->disk.are_new = false;
	if (!task->on_cpu)
		adopt_wait(task, slot, since_ns);
}

static __always_inline void follow_freezer(struct task_struct *task, struct task_slot *slot)
{
	uint64_t word = READ_ONCE(slot->open);
	unsigned int state = task->__state;

	if (!open_start_ns(word) || task->on_cpu)
		return;
	if ((state & TASK_FROZEN) && (word & OPEN_STATE) != STATE_STOPPED)
		reopen(slot, word, STATE_STOPPED, census.since_ns);
	else if ((word & OPEN_STATE) == STATE_STOPPED && (state & TASK_FREEZABLE) &&
		 classify(task, state) != STATE_STOPPED)
		reopen(slot, word, classify(task, state), census.since_ns);
}

/* A futex may have changed hands since the wait began. */
static __always_inline void describe_open(struct task_record *record, struct task_struct *task,
					  struct task_slot *slot)
{
	uint64_t word = READ_ONCE(slot->open);
	struct futex_call call = { 0 };
	uint32_t holder = 0;

	record->open = 0;
	if (!open_start_ns(word))
		return;
	if (slot->futex.identity && read_other_futex(task, &call, &record->futex))
		holder = record->futex.holder;
	record->futex = slot->futex;
	record->futex.holder = holder;
	reconsider(&record->futex);
	record->hint = record->futex.hint;
	if (!record->hint)
		record->hint = hint_of(task, slot, word & OPEN_STATE);
	if ((word & OPEN_STATE) == STATE_SLEEPING && !(word & OPEN_REPORTED))
		record->sites |= bits_of_call_site(task);
	record->woken_ns = woken_at(slot, word);
	/* It may have been woken before, without having slept. */
	if (record->woken_ns < open_start_ns(word) && task->__state)
		record->woken_ns = 0;
	if (swap_if(&slot->open, word, word | OPEN_REPORTED))
		record->open = word | OPEN_REPORTED;
}

static __always_inline void send_open_stack(struct task_struct *task, struct task_slot *slot,
					    uint64_t word)
{
	struct user_sample *sample = array_at(&samples, 2 * cpu_count);
	int64_t *allowed = open_start_ns(word) <= census.old_before_ns ? &census.old_stacks
								       : &census.young_stacks;

	/* A wait opens just before its task leaves the CPU, and only then can that be unwound. */
	if (!sample || *allowed <= 0 || READ_ONCE(task->on_cpu) || !ring_has_room())
		return;
	--*allowed;

	struct kernel_sample *kernel = &sample->kernel;
	bool readable = memory_is_readable(task);

	describe_off_cpu(&kernel->wait, RECORD_STACK, task, slot, word, bpf_ktime_get_ns());
	take_kernel_stack(kernel, task);

	uint64_t size = readable ? copy_user_stack(sample, task, false) : 0;

	if (!size)
		size = kernel_sample_size(kernel);
	/* If the word is unchanged, the task stayed off the CPU and the copy is of one moment. */
	if (READ_ONCE(task->on_cpu) || READ_ONCE(slot->open) != word || !ring_send(sample, size))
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
	struct task_record *record = &census_record;

	/* Newborns wait for the next tick, or a census might never catch up with them. */
	if (!slot || slot->dead || slot->born_ns > census.until_ns)
		return 0;
	/* Ends this read so that the ring gets drained. The next read starts at the same task. */
	if (census.bytes <= 0)
		return 1;
	if (census.holders[slot->tid % HOLDER_SLOTS] == slot->tid)
		slot->has_owned = true;
	adopt(task, slot);
	follow_freezer(task, slot);
	describe_task(record, task, slot, census.until_ns);
	describe_open(record, task, slot);
	if (bpf_seq_write(context->meta->seq, record, sizeof(*record)))
		return 0;
	note_listed(slot, record);
	if (record->open && !(record->open & OPEN_STACKED))
		send_open_stack(task, slot, record->open);
	return 0;
}
