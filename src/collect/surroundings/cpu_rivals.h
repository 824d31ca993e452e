/* Finds who had the CPUs that a process queued for: FACT_CPUS and FACT_RIVAL. */
#pragma once

#include "collect/surroundings/task_usage.h"

/* All zeroes is ready for use. */
struct cpu_rivals {
	struct map cpus; /* from a CPU's number to its times in /proc/stat */
	uint64_t read_ns;
};

void cpu_rivals_measure(struct cpu_rivals *rivals, const struct scene *scene,
			const struct task_usage *usage, const trouble_list *troubles);
void cpu_rivals_clear(struct cpu_rivals *rivals);
