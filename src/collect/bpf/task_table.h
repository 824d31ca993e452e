/* Remembers each task's counters, which only grow in the kernel, to find each tick's change. */
#pragma once

#include "entries/offcpu.h"

/* All zeroes is an empty table. */
struct task_table {
	struct map tasks;
	uint64_t tick;
	uint32_t active_count; /* the tasks that have run in this tick */
};

/* Feeds the aggregator what the task has counted since its last record. Returns its run. */
struct run_times task_table_update(struct task_table *table, const struct task_record *record,
				   struct key key, struct aggregator *aggregator);
/* Forgets tasks that have vanished without a last record. */
void task_table_end_tick(struct task_table *table);
void task_table_clear(struct task_table *table);
