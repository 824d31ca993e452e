/*
 * Where the programs find two of the kernel's per-CPU variables: the preempt count and the steal
 * clock.
 *
 * BPF can name such a variable only if kallsyms has data symbols, which many kernels leave out. But
 * BTF gives each one's offset in a CPU's area, and a task points to one of them: its run queue.
 */
#pragma once

#include <stdint.h>

/* Offsets are from the CPU's run queue, and 0 where the kernel lacks the variable. */
struct per_cpu_layout {
	int32_t preempt_count;	      /* x86 only: arm64 keeps it in the task */
	uint32_t hard_interrupt_mask; /* the bits of the count that nest hard interrupts and NMIs */
	int32_t steal_clock;	      /* nanoseconds, which the hypervisor itself writes */
	int32_t steal_record;	      /* arm64 only: a pointer to the record that has that clock */
};
