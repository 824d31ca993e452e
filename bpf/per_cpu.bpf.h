/* Reaches the per-CPU variables that per_cpu.h describes. */
#pragma once

#include "collector.bpf.h"
#include "per_cpu.h"

FIXED_AT_LOAD struct per_cpu_layout per_cpu = { 0 };

/* The address of a variable of the task's CPU. `offset` must not be 0. */
static __always_inline const void *per_cpu_address(const struct task_struct *task, int32_t offset)
{
	return (const char *)task->se.cfs_rq->rq + offset;
}
