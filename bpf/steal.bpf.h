/*
 * Keeps what a hypervisor steals in the middle of an interrupt out of that interrupt's self time.
 * The task under it is charged the same time as steal, and would otherwise lose it twice.
 *
 * The run queue's steal clock will not do, since it moves only when the scheduler runs. This reads
 * the clock that it copies, which the hypervisor advances before it lets the CPU go on.
 */
#pragma once

#include "collector.bpf.h"
#include "kwork.h"
#include "per_cpu.h"

/*
 * A hypervisor seldom takes a CPU away for less than this. So an entry can reuse a reading that is
 * younger, and an interrupt that is shorter needs no reading at its exit.
 */
#define SHORTEST_STEAL_NS 20000
/* In the record of arm64's paravirtual time, after its revision and attributes. */
#define STOLEN_TIME_OFFSET 8

FIXED_AT_LOAD struct per_cpu_layout per_cpu = { 0 };

static __always_inline uint64_t read_word(uint64_t address)
{
	uint64_t word;

	bpf_probe_read_kernel(&word, sizeof(word), (const void *)address);
	return word;
}

/* A clock that is still at 0 is not kept by this machine's hypervisor, if it has one. */
static __always_inline void find_steal_clock(struct kwork_cpu *cpu)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	uint64_t run_queue = (uint64_t)BPF_CORE_READ(task, se.cfs_rq, rq), address = 0;

	if (per_cpu.steal_clock) {
		address = run_queue + (uint64_t)per_cpu.steal_clock;
	} else {
		uint64_t record = read_word(run_queue + (uint64_t)per_cpu.steal_record);

		address = record ? record + STOLEN_TIME_OFFSET : 0;
	}
	cpu->steal_clock = address && read_word(address) ? address : 0;
	cpu->has_looked_for_steal_clock = true;
}

static OUT_OF_LINE void read_steal_clock(struct kwork_cpu *cpu, struct run *run)
{
	if (!cpu->has_looked_for_steal_clock)
		find_steal_clock(cpu);
	if (cpu->steal_clock)
		run->steal_at_entry = read_word(cpu->steal_clock);
	run->steal_read_ns = run->start_ns;
}

/* Call it after the run's start has been read from the clock. */
static __always_inline void note_steal_at_entry(struct kwork_cpu *cpu, struct run *run)
{
	if (!per_cpu.steal_clock && !per_cpu.steal_record)
		return;
	if (run->start_ns - run->steal_read_ns >= SHORTEST_STEAL_NS)
		read_steal_clock(cpu, run);
}

/*
 * Subtracts the steal since the entry. That includes what was stolen from a nested interrupt, which
 * has been left in this one's self time.
 */
static __always_inline void take_off_steal(const struct kwork_cpu *cpu, struct run *run)
{
	if (run->self_ns < SHORTEST_STEAL_NS || !cpu->steal_clock)
		return;

	uint64_t stolen_ns = read_word(cpu->steal_clock) - run->steal_at_entry;

	run->self_ns -= stolen_ns < run->self_ns ? stolen_ns : run->self_ns;
}
