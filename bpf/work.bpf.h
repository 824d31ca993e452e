/* Follows work items and softirqs off the CPU and back, for whichever program sees the switch. */
#pragma once

#include "collector.bpf.h"
#include "kwork.h"

/* The kwork programs' state. It stays zero if they are not loaded. */
MAPPED_ARRAY(shared_kwork, struct kwork_cpu);
MAPPED_ARRAY(shared_works, struct work_slot);

#define WORK_PROBES 8

static __always_inline uint64_t nested_ns(const struct kwork_cpu *cpu)
{
	return READ_ONCE(cpu->hard_ns) + READ_ONCE(cpu->soft_ns);
}

static __always_inline bool inside_softirq(const struct kwork_cpu *cpu)
{
	return cpu->softirq.resumed_ns;
}

static __always_inline struct work_slot *work_probe(uint32_t worker, uint32_t probe)
{
	return array_at(&shared_works, ((worker * 0x9e3779b1 >> 16) + probe) % WORK_SLOTS);
}

static __always_inline struct work_slot *find_work(uint32_t worker)
{
	for (uint32_t probe = 0; probe < WORK_PROBES; probe++) {
		struct work_slot *slot = work_probe(worker, probe);

		if (slot && slot->worker == worker)
			return slot;
	}
	return NULL;
}

static __always_inline struct work_slot *work_of(const struct task_struct *task)
{
	return task->flags & PF_WQ_WORKER ? find_work((uint32_t)task->pid) : NULL;
}

static OUT_OF_LINE void pause_and_resume_work(struct kwork_cpu *cpu, const struct task_struct *prev,
					      const struct task_struct *next)
{
	uint64_t now = bpf_ktime_get_ns(), nested = nested_ns(cpu);
	struct work_slot *slot = work_of(prev);

	if (slot)
		run_pause(&slot->run, now, nested);
	slot = work_of(next);
	if (slot) {
		slot->running_cpu = (uint16_t)bpf_get_smp_processor_id();
		run_resume(&slot->run, now, nested);
	}
	if (cpu->softirq.start_ns && cpu->softirq_task == (uint64_t)next) {
		run_resume(&cpu->softirq, now, nested);
		run_resume(&cpu->softirq_work, now, nested);
	} else if (inside_softirq(cpu)) {
		run_pause(&cpu->softirq, now, nested);
		run_pause(&cpu->softirq_work, now, nested);
		cpu->softirq_task = (uint64_t)prev;
	}
}

/*
 * Stops the self time of whatever leaves the CPU, and restarts that of whatever comes back. It does
 * no harm to do this twice for one switch.
 */
static __always_inline void switch_work(const struct task_struct *prev,
					const struct task_struct *next)
{
	struct kwork_cpu *cpu = this_cpu(&shared_kwork);

	if (cpu && (((prev->flags | next->flags) & PF_WQ_WORKER) || cpu->softirq.start_ns))
		pause_and_resume_work(cpu, prev, next);
}
