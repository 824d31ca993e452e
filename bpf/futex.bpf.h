/* Finds the futex that a task is blocked on, from its saved registers. No system call is hooked. */
#pragma once

#include "futex_classify.bpf.h"
#include "futex_identity.bpf.h"
#include "runtime.h"
#include "task_state.bpf.h"

/*
 * A cheap test that spares most other waits a helper call. A futex wait is interruptible, and
 * either freezable or on an rt_mutex.
 */
static __always_inline bool may_await_futex(const struct task_struct *task, unsigned int state)
{
	if (!(state & TASK_INTERRUPTIBLE))
		return false;
	return may_be_freezable(state) ||
	       (bpf_core_field_exists(task->pi_blocked_on) && task->pi_blocked_on);
}

/* Returns false if the task is not in futex(), or in a restart of it. */
static __always_inline bool read_call(struct task_struct *task, const uint64_t *registers,
				      struct futex_call *call)
{
	uint32_t number = call_number(registers);

	if (number == CALL_FUTEX) {
		call->address = READ_ONCE(registers[REGISTER_ADDRESS]);
		call->operation = (uint32_t)READ_ONCE(registers[REGISTER_OPERATION]);
		call->value = (uint32_t)READ_ONCE(registers[REGISTER_VALUE]);
		call->is_timed = READ_ONCE(registers[REGISTER_TIMEOUT]);
		return true;
	}
	/*
	 * After a stop, a timed futex wait goes on as restart_syscall(). So do sleeps and polls,
	 * but their restart block has no bitset.
	 */
	if (number != CALL_RESTART || BPF_CORE_READ(task, restart_block.futex.bitset) != UINT32_MAX)
		return false;
	call->address = (uint64_t)BPF_CORE_READ(task, restart_block.futex.uaddr);
	call->operation = OP_WAIT_BITSET;
	call->value = BPF_CORE_READ(task, restart_block.futex.val);
	call->is_timed = true;
	return true;
}

/* Finds where a glibc lock begins and who holds it, if the words around the futex look like one. */
static __always_inline void read_lock_words(const struct futex_call *call, struct futex_wait *futex,
					    struct task_struct *task, bool is_current)
{
	uint64_t start = rwlock_start(call);
	uint32_t words[LOCK_WORDS];

	if (!may_be_glibc_lock(call))
		return;
	if (start && copy_user(words, sizeof(words), start, task, is_current) && is_rwlock(words)) {
		futex->address = start;
		futex->holder = words[RWLOCK_WRITER] & FUTEX_WORD_TID;
		return;
	}
	if (!copy_user(words, (MUTEX_KIND + 1) * sizeof(uint32_t), call->address, task, is_current))
		return;
	if (inherits_priority(call))
		futex->holder = words[0] & FUTEX_WORD_TID;
	else if (call->address % 8 == 0 && is_mutex(words))
		futex->holder = words[MUTEX_OWNER];
}

/*
 * `futex` must be all zeroes, and gets all but its identity and holder. Returns whether the lock
 * view is to count the wait.
 */
static __always_inline bool read_futex(struct task_struct *task, struct futex_call *call,
				       struct futex_wait *futex)
{
	const uint64_t *registers = saved_registers(task);

	if ((task->flags & PF_KTHREAD) || !read_call(task, registers, call))
		return false;
	futex->hint = hint_of_operation(call);
	if (futex->hint == HINT_NONE)
		return false;
	futex->address = call->address;
	futex->value = call->value;
	/*
	 * A mutex and a condition variable may both go through syscall(), at one depth. The
	 * thread's name and the shape of the call make it less likely that they share a site.
	 */
	futex->site = hash_site(READ_ONCE(registers[PT_REGS_PROGRAM]) + letters_of_name(task),
				stack_depth(task, registers),
				call->operation << 2 | call->is_timed << 1 | (call->value == 2));
	if (futex->hint == HINT_FUTEX)
		futex->hint = hint_of_site(futex);
	return futex->hint != HINT_PARKED || settings.counts_parked;
}

static __always_inline void begin_futex_attribution(struct task_storage *storage)
{
	/* The address tells at once. Under musl, a waiter sleeps on a word of its own instead. */
	if (storage->futex.address - storage->gil < GIL_BYTES ||
	    kind_of_site(storage->futex.site) == SITE_GIL)
		return;
	attribution_begin(&storage->attribution, storage->futex.identity);
	storage->attribution.value = storage->futex.value;
	storage->attribution.site = storage->futex.site;
	storage->attribution.is_queued = may_be_queued(&storage->futex);
}
