/* Copies a task's user registers and stack, for unwinding in user space. */
#pragma once

#include "collector.bpf.h"
#include "numa_pages.bpf.h"
#include "scheduler.h"

#ifdef __TARGET_ARCH_arm64
#define PT_REGS_WORDS 34
#define PT_REGS_STACK 31
#define PT_REGS_PROGRAM 32
#define thread_pointer(task) ((task)->thread.uw.tp_value)
#else
#define PT_REGS_WORDS 21
#define PT_REGS_STACK 19
#define PT_REGS_PROGRAM 16
#define thread_pointer(task) ((task)->thread.fsbase)
#endif

static __always_inline bool has_user_stack(struct task_struct *task)
{
	uint64_t pc = 0;

	/* Inside exec, start_code is 0 while the registers still belong to the old program. */
	if ((task->flags & PF_KTHREAD) || !BPF_CORE_READ(task, mm, start_code))
		return false;
	/* io_uring and vhost workers share a process's memory, but never enter it. */
	bpf_probe_read_kernel(&pc, sizeof(pc),
			      (const uint64_t *)bpf_task_pt_regs(task) + PT_REGS_PROGRAM);
	return pc;
}

/*
 * The main thread's frames end at start_stack. glibc and musl put another thread's control block
 * just above its frames. Anywhere else, the copy runs to its limit.
 */
static __always_inline uint64_t bytes_to_copy(const struct task_struct *task,
					      const struct user_sample *sample)
{
	uint64_t size = (uint64_t)settings.user_pages * USER_PAGE;
	uint64_t to_main_top = sample->start_stack + 2 * sizeof(uint64_t) - sample->stack_address;
	uint64_t to_thread_top = thread_pointer(task) - sample->stack_address;

	if (to_main_top < size)
		size = to_main_top;
	return to_thread_top < size ? to_thread_top : size;
}

/* Both helpers fill the destination with zeroes when they fail. */
static __always_inline bool copy_user(void *to, uint32_t size, uint64_t from,
				      struct task_struct *task, bool is_current)
{
	if (!is_current)
		return !bpf_copy_from_user_task(to, size, (const void *)from, task, 0);
	if (settings.avoids_user_memory)
		return false;
	return !bpf_probe_read_user(to, size, (const void *)from) ||
	       copy_from_numa_page(to, size, from);
}

/* Leaves the copy of the stack empty. The task must have a user stack. */
static __always_inline void copy_user_registers(struct user_sample *sample,
						struct task_struct *task)
{
	bpf_probe_read_kernel(sample->registers, PT_REGS_WORDS * sizeof(uint64_t),
			      (const void *)bpf_task_pt_regs(task));
	sample->start_stack = BPF_CORE_READ(task, mm, start_stack);
	sample->stack_address = sample->registers[PT_REGS_STACK] - RED_ZONE;
	sample->stack_size = 0;
}

/*
 * Returns the size of the whole sample, or 0 if the task has no user stack. A task that is not the
 * current one can be read only from a program that may sleep.
 */
static __always_inline uint64_t copy_user_stack(struct user_sample *sample,
						struct task_struct *task, bool is_current)
{
	if ((is_current && settings.avoids_user_memory) || !has_user_stack(task))
		return 0;
	copy_user_registers(sample, task);

	uint64_t wanted = bytes_to_copy(task, sample);
	uint64_t head = (~sample->stack_address & (USER_PAGE - 1)) + 1;

	/* Page by page: one that was never touched would fail a longer copy as a whole. */
	if (copy_user(sample->stack, (uint32_t)head, sample->stack_address, task, is_current))
		sample->stack_size = head;
	for (uint64_t page = 0; page < settings.user_pages; page++) {
		uint64_t offset = head + page * USER_PAGE;

		if (offset >= wanted)
			break;
		if (copy_user(sample->stack + offset, USER_PAGE, sample->stack_address + offset,
			      task, is_current))
			sample->stack_size = offset + USER_PAGE;
	}
	if (sample->stack_size > wanted)
		sample->stack_size = wanted;

	uint64_t size = READ_ONCE(sample->stack_size);

	if (size > (uint64_t)settings.user_pages * USER_PAGE)
		return 0;
	/*
	 * Without this, clang adds before it compares, and the verifier has no bound for the sum.
	 */
	barrier_var(size);
	return sizeof(*sample) + size;
}
