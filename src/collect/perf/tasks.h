/* Who each thread in a stream of perf records is, and whether it is in the target. */
#pragma once

#include "collect/tasks/proc_tasks.h"
#include "perf/record.h"

struct traced_task {
	uint32_t pid, parent_pid;
	char comm[COMM_SIZE];
	bool is_checked, is_target;
	uint8_t prunes_since_exit; /* 0 while it lives */
};

/* All zeroes is an empty table that takes every task for a target. */
struct traced_tasks {
	struct map by_tid;
	const struct target *filter; /* NULL if the kernel has done the choosing */
	bool has_matched;
	bool is_live; /* so /proc knows the tasks that no record has named */
	bool ignores_strangers;
};

/*
 * From now on it follows only these tasks, those that it is asked to identify, and what they fork.
 * All others are strangers. The records must come in order of time.
 */
void traced_tasks_keep_to(struct traced_tasks *tasks, const proc_task_list *known);
/* Follows COMM, FORK and EXIT records, and ignores others. Returns false for a stranger's. */
bool traced_tasks_apply(struct traced_tasks *tasks, const struct perf_record *record);
/* NULL if nothing has been heard of it. */
struct traced_task *traced_tasks_find(const struct traced_tasks *tasks, uint32_t tid);
/* Fills in the numbers and names of a key. Returns false if the thread is no target. */
bool traced_tasks_identify(struct traced_tasks *tasks, uint32_t pid, uint32_t tid, struct key *key);
/* Forgets the tasks that had already exited at the call before. */
void traced_tasks_prune(struct traced_tasks *tasks);
void traced_tasks_clear(struct traced_tasks *tasks);
