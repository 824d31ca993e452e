/* Finds the futex that a task is blocked on, from its saved registers. No system call is hooked. */
#pragma once

#include "collector.bpf.h"
#include "futex_identity.bpf.h"
#include "user_stack.bpf.h"

/* The words of struct pt_regs that hold the call's number and arguments. */
#ifdef __TARGET_ARCH_arm64
#define CALL_FUTEX 98
#define CALL_RESTART 128
#define REGISTER_NUMBER 35
#define REGISTER_ADDRESS 34
#define REGISTER_OPERATION 1
#define REGISTER_VALUE 2
#define REGISTER_TIMEOUT 3
#else
#define CALL_FUTEX 202
#define CALL_RESTART 219
#define REGISTER_NUMBER 15
#define REGISTER_ADDRESS 14
#define REGISTER_OPERATION 13
#define REGISTER_VALUE 12
#define REGISTER_TIMEOUT 7
#endif

extern uint32_t LINUX_KERNEL_VERSION __kconfig;

/* Spares most other waits a helper call. Since 6.1, a futex's is freezable or on an rt_mutex. */
static __always_inline bool may_await_futex(const struct task_struct *task, unsigned int state)
{
	if (!(state & TASK_INTERRUPTIBLE))
		return false;
	return LINUX_KERNEL_VERSION < KERNEL_VERSION(6, 1, 0) || (state & TASK_FREEZABLE) ||
	       (bpf_core_field_exists(task->pi_blocked_on) && task->pi_blocked_on);
}

/* The verifier allows direct loads, which cost far less than a helper. */
static __always_inline const uint64_t *saved_registers(struct task_struct *task)
{
	return (const uint64_t *)bpf_task_pt_regs(task);
}

static __always_inline uint32_t call_number(const uint64_t *registers)
{
	return READ_ONCE(*(const uint32_t *)&registers[REGISTER_NUMBER]);
}

static __always_inline bool is_in_futex_call(struct task_struct *task)
{
	return call_number(saved_registers(task)) == CALL_FUTEX;
}

static __always_inline bool read_call(struct task_struct *task, struct futex_call *call)
{
	const uint64_t *registers = saved_registers(task);
	uint32_t number = call_number(registers);

	if (number == CALL_FUTEX) {
		call->address = READ_ONCE(registers[REGISTER_ADDRESS]);
		call->operation = (uint32_t)READ_ONCE(registers[REGISTER_OPERATION]);
		call->value = (uint32_t)READ_ONCE(registers[REGISTER_VALUE]);
		call->is_timed = READ_ONCE(registers[REGISTER_TIMEOUT]);
		return true;
	}
	/*
	 * After a stop, a timed wait goes on as this call.
	 * So do sleeps and polls, with no bitset.
	 */
	if (number != CALL_RESTART || BPF_CORE_READ(task, restart_block.futex.bitset) != UINT32_MAX)
		return false;
	call->address = (uint64_t)BPF_CORE_READ(task, restart_block.futex.uaddr);
	call->operation = OP_WAIT_BITSET;
	call->value = BPF_CORE_READ(task, restart_block.futex.val);
	call->is_timed = call->is_restarted = true;
	return true;
}

/* Finds where a glibc lock begins and who holds it. */
static __always_inline bool read_lock_words(const struct futex_call *call, struct futex_wait *futex,
					    struct task_struct *task, bool is_current)
{
	uint64_t start = rwlock_start(call);
	uint32_t words[LOCK_WORDS];

	if (start && copy_user(words, sizeof(words), start, task, is_current) && is_rwlock(words)) {
		futex->address = start;
		futex->holder = words[RWLOCK_WRITER] & WORD_TID;
		return true;
	}
	if (!copy_user(words, (MUTEX_KIND + 1) * sizeof(uint32_t), call->address, task, is_current))
		return false;
	if (inherits_priority(call)) {
		futex->holder = words[0] & WORD_TID;
		return true;
	}
	if (call->address % 8 || !is_mutex(words))
		return false;
	futex->holder = words[MUTEX_OWNER];
	if ((call->operation & OP_COMMAND) == OP_WAIT)
		futex->hint = HINT_MUTEX;
	return true;
}

/* `futex` must be all zeroes. It gets an identity if the lock view is to count the wait. */
static __always_inline void read_futex(struct task_struct *task, bool is_current, bool is_readable,
				       struct futex_mapping *mapping, struct futex_wait *futex,
				       uint64_t now)
{
	struct futex_call call = { 0 };

	if ((task->flags & PF_KTHREAD) || !read_call(task, &call))
		return;
	futex->hint = futex_hint(&call);
	if (futex->hint == HINT_NONE || (futex->hint == HINT_PARKED && !settings.counts_parked))
		return;
	futex->address = call.address;
	if (futex->hint != HINT_PARKED && is_readable)
		read_lock_words(&call, futex, task, is_current);
	identify_futex(futex, &call, task, is_current, mapping, now);
}
