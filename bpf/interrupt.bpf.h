/*
 * Tells whether a hook runs in its task, or in an interrupt that has landed on that task.
 *
 * The preempt count decides, as it does for the kernel, since not every interrupt has a tracepoint:
 * Hyper-V's timer and Xen's upcall have none. The kwork programs only supply the name.
 */
#pragma once

#include "call_site.bpf.h"
#include "per_cpu.h"
#include "wait_record.h"
#include "work.bpf.h"

#define SERVING_SOFTIRQ 0x100 /* the higher bits of that byte only say that softirqs are off */

FIXED_AT_LOAD struct per_cpu_layout per_cpu = { 0 };

struct task_struct___context {
	struct {
		uint64_t preempt_count; /* arm64 */
	} thread_info;
	void *stack;
	int softirq_disable_cnt; /* PREEMPT_RT keeps softirqs out of the preempt count */
} __attribute__((preserve_access_index));

static __always_inline enum culprit_context context_of_count(const struct task_struct *current,
							     uint32_t count)
{
	const struct task_struct___context *task = (const void *)current;

	if (count & per_cpu.hard_interrupt_mask)
		return CONTEXT_IRQ;
	if (bpf_core_field_exists(task->softirq_disable_cnt))
		count = (uint32_t)task->softirq_disable_cnt;
	return count & SERVING_SOFTIRQ ? CONTEXT_SOFTIRQ : CONTEXT_TASK;
}

#ifdef __TARGET_ARCH_arm64

static __always_inline enum culprit_context current_context(void *hook, struct task_struct *current)
{
	const struct task_struct___context *task = (const void *)current;

	return context_of_count(current, (uint32_t)task->thread_info.preempt_count);
}

#else

/*
 * Whether the hook is sure to run in task context, going by which stack it is on. A hook's
 * arguments are on that stack.
 *
 * An interrupt of kernel code moves to a stack of its own. An interrupt of user code stays on the
 * task's stack, where it looks like a page fault, so there only a system call is sure to be task
 * context. So is a kernel thread's code, except for the softirqs that it serves.
 */
static __always_inline bool runs_in_task_context(void *hook, struct task_struct *current)
{
	const struct task_struct___context *task = (const void *)current;
	const uint64_t *registers = saved_registers(current);

	if (hook < task->stack || hook >= (void *)registers)
		return false;
	return (current->flags & PF_KTHREAD) || (int32_t)call_number(registers) >= 0;
}

/* For a kernel whose preempt count the programs cannot find. */
static OUT_OF_LINE enum culprit_context context_of_stack(void *hook, struct task_struct *current)
{
	const struct kwork_cpu *kwork = this_cpu(&shared_kwork);

	if ((kwork && inside_softirq(kwork)) || !runs_in_task_context(hook, current))
		return CONTEXT_UNKNOWN;
	return CONTEXT_TASK;
}

static __always_inline enum culprit_context current_context(void *hook, struct task_struct *current)
{
	const struct task_struct___context *task = (const void *)current;
	uint32_t count;

	if (!per_cpu.preempt_count)
		return context_of_stack(hook, current);
	/* This spares most wake-ups a helper. On PREEMPT_RT any task may serve a softirq. */
	if (!bpf_core_field_exists(task->softirq_disable_cnt) && !(current->flags & PF_KTHREAD) &&
	    runs_in_task_context(hook, current))
		return CONTEXT_TASK;
	bpf_probe_read_kernel(&count, sizeof(count),
			      (const char *)current->se.cfs_rq->rq + per_cpu.preempt_count);
	return context_of_count(current, count);
}

#endif

/* Names the interrupt by what the kwork programs last saw begin on this CPU, and not end. */
static __always_inline void name_by_kwork(struct culprit_record *culprit,
					  enum culprit_context context)
{
	const struct kwork_cpu *kwork = this_cpu(&shared_kwork);

	/* A softirq that they did not see begin has no number to go by. */
	culprit->context = context == CONTEXT_IRQ ? CONTEXT_IRQ : CONTEXT_UNKNOWN;
	if (!kwork)
		return;
	if (context != CONTEXT_SOFTIRQ && kwork->irq.start_ns) {
		const struct irqaction *action = (const void *)kwork->irq.identity;

		culprit->context = CONTEXT_IRQ;
		bpf_probe_read_kernel_str(culprit->name, sizeof(culprit->name),
					  BPF_CORE_READ(action, name));
	} else if (context != CONTEXT_SOFTIRQ && kwork->vector.start_ns) {
		culprit->context = CONTEXT_VECTOR;
		culprit->number = (uint8_t)kwork->vector_name;
	} else if (context != CONTEXT_IRQ && inside_softirq(kwork)) {
		culprit->context = CONTEXT_SOFTIRQ;
		culprit->number = (uint8_t)kwork->softirq.identity;
	}
}

/*
 * Returns false if the current task is running its own code. Otherwise `culprit`, which must be all
 * zeroes, becomes the interrupt, or stays unknown. `hook` is the program's context.
 */
static __always_inline bool name_interrupt(struct culprit_record *culprit, void *hook,
					   struct task_struct *current)
{
	enum culprit_context context = current_context(hook, current);

	if (context == CONTEXT_TASK)
		return false;
	name_by_kwork(culprit, context);
	return true;
}
