/* The threads that are in the target now, from /proc. */
#pragma once

#include "collect/scope.h"
#include "table/key.h"

struct present_task {
	uint32_t pid, tid, parent_pid;
	uint32_t cpu; /* where it last ran */
	char state;   /* the letter that ps shows */
	bool is_kernel;
	bool with_descendants;
	char comm[SUBJECT_COMM_SIZE];
};

typedef VECTOR(struct present_task) present_list;

/* Appends them, process by process. pxtop's own are left out. */
void present_list_read(present_list *tasks, const struct scope *scope);
/* The same for one process, which perf events have shown to be in the target. */
void present_list_threads(present_list *tasks, const struct scope *scope, uint32_t pid);
/* False if the thread is gone. */
bool present_task_read(struct present_task *task, uint32_t pid, uint32_t tid);

/* Whether this is the first that is listed of a user process. */
static inline bool present_begins_process(const present_list *tasks, size_t index)
{
	return !tasks->items[index].is_kernel &&
	       (!index || tasks->items[index - 1].pid != tasks->items[index].pid);
}
