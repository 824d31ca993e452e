/* Reads the state in which a task is off the CPU. */
#pragma once

#include <linux/version.h>

#include "helpers.bpf.h"
#include "kernel.h"
#include "wait_record.h"

extern uint32_t LINUX_KERNEL_VERSION __kconfig;

/* TASK_FREEZABLE exists since Linux 6.1. Before that, any sleep may be freezable. */
static __always_inline bool may_be_freezable(unsigned int state)
{
	return LINUX_KERNEL_VERSION < KERNEL_VERSION(6, 1, 0) || (state & TASK_FREEZABLE);
}

static __always_inline enum wait_state classify_state(const struct task_struct *task,
						      unsigned int state)
{
	if (!state)
		return STATE_PREEMPTED;
	if (state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN))
		return STATE_STOPPED;
	if ((state & (TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT)) && !(state & TASK_NOLOAD))
		return STATE_UNINTERRUPTIBLE;
	/* The freezer of cgroup v2 parks a task in an ordinary sleep. */
	if (may_be_freezable(state) && (task->jobctl & JOBCTL_TRAP_FREEZE))
		return STATE_STOPPED;
	return STATE_SLEEPING;
}

static __always_inline bool is_in_iowait(const struct task_struct *task)
{
	// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): libbpf's macro covers each size
	return BPF_CORE_READ_BITFIELD(task, in_iowait);
}
