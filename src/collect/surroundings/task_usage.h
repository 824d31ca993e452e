/* What each thread of the machine has used of the CPUs and disks, between two readings. */
#pragma once

#include "collect/surroundings/scene.h"
#include "collect/surroundings/troubles.h"

/* All zeroes is ready for use. */
struct task_usage {
	struct map totals; /* from a tid to its last struct task_totals */
	uint64_t read_ns;
	uint64_t covered_ns; /* by `changes`; 0 if there was no earlier reading */
	totals_list changes; /* of the threads that used anything */
};

void task_usage_measure(struct task_usage *usage, const struct scene *scene);
/* NULL if there was no such thread at the last reading. */
const struct task_totals *task_usage_find(const struct task_usage *usage, uint32_t tid);
/* Appends the target's first processes, up to TROUBLE_LIMIT. */
void task_usage_list_targets(const struct task_usage *usage, trouble_list *processes);
/* Frees a reading that has gone stale. */
void task_usage_sweep(struct task_usage *usage, uint64_t time_ns);
void task_usage_clear(struct task_usage *usage);
