/* The threads that are in the target now, from /proc. */
#pragma once

#include "collect/tasks/target.h"
#include "table/key.h"

struct proc_task {
	uint32_t pid, tid, parent_pid;
	uint32_t cpu; /* where it last ran */
	char state;   /* the letter that ps shows */
	bool is_kernel;
	bool with_descendants;
	char comm[COMM_SIZE];
};

typedef VECTOR(struct proc_task) proc_task_list;

/* Appends them, process by process. pxtop's own are left out. */
void proc_tasks_read(proc_task_list *tasks, const struct target *target);
/* The same for one process, which perf events have shown to be in the target. */
void proc_tasks_read_process(proc_task_list *tasks, const struct target *target, uint32_t pid);
/* False if the thread is gone. */
bool proc_task_read(struct proc_task *task, uint32_t pid, uint32_t tid);

/* These two replace the contents of the list. */
void proc_list_processes(id_list *pids);
void proc_list_threads(uint32_t pid, id_list *tids);
/* 0 if there is none. */
uint32_t proc_parent_of(uint32_t pid);

/* Whether this is the first that is listed of a user process. */
static inline bool proc_task_begins_process(const proc_task_list *tasks, size_t index)
{
	return !tasks->items[index].is_kernel &&
	       (!index || tasks->items[index - 1].pid != tasks->items[index].pid);
}
