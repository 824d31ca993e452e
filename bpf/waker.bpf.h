/*
 * What sched_waking does in the waker: it notes who ends the wait, sends that waker's stack, and
 * for a lock works out the owner by the rules of lock_owner.h.
 */
#pragma once

#include "futex.bpf.h"
#include "interrupt.bpf.h"
#include "run_time.bpf.h"
#include "runtime.bpf.h"
#include "wait.bpf.h"

/* An owner that blocked during a longer hold, with no stack taken, moves to POOL_OF_OWNERS. */
#define LONG_HOLD_NS 500000
#define RELEASE_SLOT_BITS 8

/* Hashed by lock. Locks that collide overwrite each other's releases. */
struct last_release last_releases[1 << RELEASE_SLOT_BITS];

/* In pxtop's pid namespace. `storage` may be NULL. */
static __always_inline uint32_t tid_of(const struct task_struct *task,
				       const struct task_storage *storage)
{
	return storage ? storage->tid : pid_in_own_namespace(task);
}

static __always_inline void name_waker(void *context, struct culprit_record *waker,
				       struct task_struct *task)
{
	*waker = (struct culprit_record){ 0 };
	if (name_interrupt(waker, context, task))
		return;
	/* The idle task wakes others only for another CPU, in place of taking its IPI. */
	waker->context = task->pid ? CONTEXT_TASK : CONTEXT_IRQ;
	if (!task->pid)
		return;
	/* As words: clang would copy characters one by one. */
	for (uint32_t i = 0; i < COMM_SIZE / sizeof(uint64_t); i++)
		((uint64_t *)waker->name)[i] = ((const uint64_t *)task->comm)[i];
	if (!settings.namespace.level) {
		waker->pid = (uint32_t)task->tgid;
		waker->tid = (uint32_t)task->pid;
		return;
	}

	const struct task_storage *storage = storage_of(task);

	waker->pid = storage ? storage->pid : pid_in_own_namespace(task->group_leader);
	/* A thread that calls exec takes over its leader's number. */
	waker->tid = task->pid == task->tgid ? waker->pid : tid_of(task, storage);
}

/*
 * Sends the current stack as a RECORD_WAKER, and gives `waker` its id. The user stack is copied
 * only from a target.
 */
static __always_inline void send_waker_stack(void *context, struct user_sample *sample,
					     struct culprit_record *waker, bool is_target,
					     uint64_t now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct kernel_sample *kernel = &sample->kernel;
	uint64_t id = now ^ (uint64_t)bpf_get_smp_processor_id() << 50, size = 0;

	describe_wait(&kernel->wait, RECORD_WAKER, waker->context, open_word(now, 0), now);
	kernel->wait.task.pid = waker->pid;
	kernel->wait.task.tid = waker->tid;
	kernel->wait.start_ns = id;
	set_frames(kernel, bpf_get_stack(context, kernel->frames, sizeof(kernel->frames), 0));
	if (waker->context == CONTEXT_TASK) {
		kernel->wait.has_user_stack = has_user_stack(task);
		size = is_target ? copy_user_sample(sample, task, true) : 0;
	}
	if (ring_send(sample, size ? size : kernel_sample_size(kernel)))
		waker->stack_id = id;
}

/*
 * Whether the waker is the last reader of a glibc rwlock. A writer sleeps on the lock's phase word,
 * with the value 2, until that reader wakes it.
 */
static __always_inline bool ends_reading(const struct futex_wait *futex, const uint64_t *registers)
{
	return futex->value == 2 && READ_ONCE(registers[REGISTER_ADDRESS]) ==
					    futex->address + RWLOCK_PHASE * sizeof(uint32_t);
}

static __always_inline struct last_release *last_release_of(uint64_t lock)
{
	return &last_releases[lock * 0x9e3779b97f4a7c15 >> (64 - RELEASE_SLOT_BITS)];
}

/*
 * Takes the current task to have released the lock that the woken task waits for, and updates that
 * wait's owner. `storage` is the woken task's.
 */
static OUT_OF_LINE void attribute_to_waker(struct task_storage *storage, struct task_struct *task,
					   uint64_t start_ns, uint64_t end_ns)
{
	struct interval wait = { .start_ns = start_ns, .end_ns = end_ns };

	const uint64_t *registers = saved_registers(task);

	/* A futex wait may also end by a time-out or a signal, and then the waker held nothing. */
	if (storage->waker.context != CONTEXT_TASK ||
	    (storage->futex.identity && call_number(registers) != CALL_FUTEX))
		return;

	struct task_storage *releaser = storage_of(task);

	if (!releaser) {
		attribute_release(&storage->attribution, wait, &storage->waker, NULL);
		return;
	}
	if (storage->futex.identity) {
		score_wake_up(&storage->futex, releaser, registers);
		storage->attribution.is_of_lock = hint_is_futex_lock(storage->futex.hint);
	}
	releaser->has_held_lock = true;

	struct attribution *attribution = &storage->attribution;
	bool is_lock = attribution->is_of_lock || !storage->futex.identity;
	uint64_t free_ns = 0;

	if (is_lock && !attribution->is_queued)
		free_ns = note_release(last_release_of(attribution->lock), attribution->lock,
				       (uint64_t)task, releaser->past, end_ns);
	if (!attribute_release(attribution, wait, &storage->waker, &releaser->attribution))
		return;
	explain_hold(attribution, &releaser->attribution, releaser->past, free_ns);
	if (ends_reading(&storage->futex, registers))
		attribution->owner.doubts |= DOUBT_LAST_READER;
	if (is_lock && (attribution->owner.doubts & DOUBT_NO_STACK) &&
	    length_ns(attribution->held) > LONG_HOLD_NS)
		releaser->blocks_in_locks = true;
}
