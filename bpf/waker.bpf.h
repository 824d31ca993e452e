/* Notes who ends each wait, and for a lock, who held it. */
#pragma once

#include "futex.bpf.h"
#include "interrupt.bpf.h"
#include "run_time.bpf.h"
#include "wait.bpf.h"

#define LONG_HOLD_NS 500000
#define RELEASE_SLOT_BITS 8

/* Locks that share a slot forget each other's releases. */
struct last_release last_releases[1 << RELEASE_SLOT_BITS];

static __always_inline void name_waker(void *context, struct culprit_record *waker,
				       struct task_struct *task)
{
	*waker = (struct culprit_record){ 0 };
	if (name_interrupt(waker, context, task))
		return;
	/* The idle task wakes others only for another CPU, in place of being sent an interrupt. */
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

	const struct task_slot *slot = slot_of(task);

	waker->pid = slot ? slot->pid : number_of(task->group_leader);
	waker->tid = task->pid == task->tgid ? waker->pid : slot ? slot->tid : number_of(task);
}

/* Only a task of the target has its memory read. */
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
		size = is_target ? copy_user_stack(sample, task, true) : 0;
	}
	if (ring_send(sample, size ? size : kernel_sample_size(kernel)))
		waker->stack_id = id;
}

/* A writer sleeps on the phase word of a glibc rwlock, at 2, until the last reader wakes it. */
static __always_inline bool ends_reading(const struct futex_wait *futex, const uint64_t *registers)
{
	return futex->value == 2 && READ_ONCE(registers[REGISTER_ADDRESS]) ==
					    futex->address + RWLOCK_PHASE * sizeof(uint32_t);
}

static __always_inline struct last_release *last_release_of(uint64_t lock)
{
	return &last_releases[lock * 0x9e3779b97f4a7c15 >> (64 - RELEASE_SLOT_BITS)];
}

/* A futex wait may also end by a time-out or a signal, and then the waker held nothing. */
static SELDOM void blame_waker(struct task_slot *slot, struct task_struct *task, uint64_t start_ns,
			       uint64_t end_ns)
{
	struct interval wait = { .start_ns = start_ns, .end_ns = end_ns };

	const uint64_t *registers = saved_registers(task);

	if (slot->waker.context != CONTEXT_TASK ||
	    (slot->futex.identity && call_number(registers) != CALL_FUTEX))
		return;

	struct task_slot *own = slot_of(task);

	if (!own) {
		blame_release(&slot->blame, wait, &slot->waker, NULL);
		return;
	}
	if (slot->futex.identity) {
		weigh_wake_up(&slot->futex, own, registers);
		slot->blame.is_of_lock = hint_is_futex_lock(slot->futex.hint);
	}
	own->has_owned = true;

	struct blame *blame = &slot->blame;
	bool is_lock = blame->is_of_lock || !slot->futex.identity;
	uint64_t free_ns = 0;

	if (is_lock && !blame->is_queued)
		free_ns = note_release(last_release_of(blame->lock), blame->lock, (uint64_t)task,
				       own->past, end_ns);
	if (!blame_release(blame, wait, &slot->waker, &own->blame))
		return;
	explain_hold(blame, &own->blame, own->past, free_ns);
	if (ends_reading(&slot->futex, registers))
		blame->owner.doubts |= DOUBT_LAST_READER;
	if (is_lock && (blame->owner.doubts & DOUBT_OF_PLACE) &&
	    length_ns(blame->held) > LONG_HOLD_NS)
		own->blocks_in_locks = true;
}
