/*
 * The scheduler collector's task iterator, which user space runs at each tick. For each target it
 * writes a task_record with the counters and any open wait, and sends that wait's stack through the
 * ring, once. So a wait is seen while it lasts, even if it never ends.
 *
 * It also backfills: a task that has not switched since tracing began gets the open wait or the run
 * that no hook saw start.
 */
#pragma once

#include "task_sample.bpf.h"

/* Scratch space. Only one reader runs the iterator. */
struct task_record iterator_record;

/* Opens a wait for a task that was already blocked. If a hook gets there first, the hook wins. */
static __always_inline void backfill_wait(struct task_struct *task, struct task_storage *storage,
					  uint64_t since_ns)
{
	struct futex_wait *futex = &iterator_record.futex;
	struct futex_call call = { 0 };

	if (read_other_futex(task, classify_state(task, task->__state), &call, futex))
		identify_futex(futex, &call, task, false, NULL, 0);
	if (READ_ONCE(storage->open) || task->on_cpu || !should_time_wait(task, storage, futex))
		return;
	storage->futex = *futex;
	storage->switches = (uint32_t)switches_of(task);
	if (futex->identity)
		begin_futex_attribution(storage);
	__sync_val_compare_and_swap(
		&storage->open, 0,
		open_word(since_ns, OPEN_BEFORE_TRACING | classify_state(task, task->__state)));
}

/* Opens a wait or a run for a task that has not switched since counting began. */
static __always_inline void backfill_task(struct task_struct *task, struct task_storage *storage)
{
	uint64_t all_since_ns = traced_since(storage, sched_control.all_since_ns);
	uint64_t since_ns = all_since_ns;

	if (!all_since_ns)
		since_ns = storage->has_held_lock ? iterator_control.until_ns
						  : traced_since(storage, control.start_ns);

	if (task->exit_state ||
	    (READ_ONCE(storage->open) && !ran_from_start(storage, all_since_ns)))
		return;
	if (storage->born_ns >= since_ns) {
		if (!task->on_cpu)
			__sync_val_compare_and_swap(&storage->open, 0,
						    word_before_first_run(task, storage));
		return;
	}
	if (!passes_filters(task, storage, task->thread_info.cpu)) {
		__sync_val_compare_and_swap(&storage->open, 0, OPEN_IGNORED);
		return;
	}
	if (task->on_cpu && all_since_ns)
		backfill_run(&storage->run, task, all_since_ns);
	if (READ_ONCE(storage->open))
		return;
	note_disk_requests(&storage->disk, task);
	storage->disk.are_new = false;
	if (!task->on_cpu)
		backfill_wait(task, storage, since_ns);
}

/*
 * Puts the task's open wait in the record, and marks it OPEN_REPORTED. If the wait ends meanwhile,
 * record->open stays 0.
 */
static __always_inline void describe_open(struct task_record *record, struct task_struct *task,
					  struct task_storage *storage)
{
	uint64_t word = READ_ONCE(storage->open);

	record->open = 0;
	if (!open_start_ns(word))
		return;
	record->futex = storage->futex;
	record->futex.holder = present_holder(task, storage);
	refresh_hint(&record->futex);
	record->hint = record->futex.hint;
	if (!record->hint)
		record->hint = hint_of(task, storage, word & OPEN_STATE);
	if ((word & OPEN_STATE) == STATE_SLEEPING && !(word & OPEN_REPORTED))
		record->sites |= bits_of_call_site(task);
	record->woken_ns = woken_at(storage, word);
	/* A wake-up that came before the wait, and left the task asleep, was not this wait's. */
	if (record->woken_ns < open_start_ns(word) && task->__state)
		record->woken_ns = 0;
	if (compare_and_swap(&storage->open, word, word | OPEN_REPORTED))
		record->open = word | OPEN_REPORTED;
}

static __always_inline void send_stack_once(struct task_struct *task, struct task_storage *storage,
					    uint64_t word)
{
	bool is_old = open_start_ns(word) <= iterator_control.old_before_ns;
	int64_t *allowed = is_old ? &iterator_control.old_stacks : &iterator_control.young_stacks;

	/*
	 * A wait opens just before its task leaves the CPU, and the task can be unwound only after
	 * that.
	 */
	if (*allowed <= 0 || READ_ONCE(task->on_cpu) || !ring_has_room())
		return;
	--*allowed;
	if (send_open_stack(task, storage, word, (uint32_t)switches_of(task)))
		__sync_val_compare_and_swap(&storage->open, word, word | OPEN_STACK_SENT);
}

/* The program is sleepable, so that it can copy other tasks' user stacks. */
SEC("iter.s/task")
int sched_iterator(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct task_storage *storage = task ? storage_of(task) : NULL;
	struct task_record *record = &iterator_record;

	find_clock_offset();
	/*
	 * Tasks born after the tick's end are left for the next, or the iterator might never
	 * finish.
	 */
	if (!storage || storage->dead || storage->born_ns > iterator_control.until_ns)
		return 0;
	/* Ends this read so that the ring gets drained. The next read starts at the same task. */
	if (iterator_control.bytes <= 0)
		return 1;
	note_if_holder(storage);
	backfill_task(task, storage);
	follow_freezer(task, storage, iterator_control.since_ns);
	describe_task(record, task, storage, iterator_control.until_ns);
	describe_open(record, task, storage);
	if (bpf_seq_write(context->meta->seq, record, sizeof(*record)))
		return 0;
	note_reported(storage, record);
	if (sweep_control.role == SAMPLE_FIRST)
		send_task_sample(task, storage, SAMPLE_FIRST);
	if (wants_stack(task, storage, record->open))
		send_stack_once(task, storage, record->open);
	return 0;
}
