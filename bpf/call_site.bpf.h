/*
 * Tells where in its program a blocked task is, from its saved registers alone. A call site is the
 * address of the system call and the depth of the stack. That is far cheaper than a stack, and
 * tells most call paths apart, though not all.
 */
#pragma once

#include "registers.bpf.h"
#include "user_stack.bpf.h"

/*
 * The distance from the stack pointer to the thread's control block. At one call site it is the
 * same for all threads but the main one, whose control block is not beside its stack.
 */
static __always_inline uint64_t stack_depth(const struct task_struct *task,
					    const uint64_t *registers)
{
	return thread_pointer(task) - READ_ONCE(registers[PT_REGS_STACK]);
}

/*
 * The letters among the first eight characters of a thread's name. The digits are dropped so that
 * the threads of a pool give the same.
 */
static __always_inline uint64_t letters_of_name(const struct task_struct *task)
{
	uint64_t name = *(const uint64_t *)task->comm;

	/* In ASCII, letters have bit 6 and digits do not. It is widened to a mask for its byte. */
	return name & ((name & 0x4040404040404040) >> 6) * 0xff;
}

/* The hash is never 0, and leaves the bits of SITE_KIND_MASK clear. */
static __always_inline uint32_t hash_site(uint64_t address, uint64_t depth, uint32_t call)
{
	uint64_t hash = (address * 0x9e3779b97f4a7c15 + depth) * 0xbf58476d1ce4e5b9 + call;

	return ((uint32_t)((hash ^ hash >> 29) * 0x94d049bb133111eb >> 32) & ~SITE_KIND_MASK) |
	       (SITE_KIND_MASK + 1);
}

/* The hash leaves out what address randomisation changes. */
static __always_inline uint32_t call_site_of(struct task_struct *task)
{
	const uint64_t *registers = saved_registers(task);
	uint64_t depth = task->pid == task->tgid ? 0 : stack_depth(task, registers);

	return hash_site(READ_ONCE(registers[PT_REGS_PROGRAM]) % USER_PAGE, depth,
			 call_number(registers));
}

/*
 * The site's bits in a Bloom filter. Threads that wait at the same set of sites are alike, so user
 * space can use one's stacks for another's counted waits.
 */
static __always_inline uint64_t bits_of_call_site(struct task_struct *task)
{
	return site_bits(call_site_of(task));
}
