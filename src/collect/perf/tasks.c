/* Who each thread in a stream of perf records is. */
#include "collect/perf/tasks.h"

#include "base/text.h"

#define TASK_LIMIT 262144
#define ANCESTOR_LIMIT 256

struct traced_task *traced_tasks_find(const struct traced_tasks *tasks, uint32_t tid)
{
	return map_find(&tasks->by_tid, &tid, sizeof(tid));
}

static struct traced_task *obtain(struct traced_tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct traced_task *task = traced_tasks_find(tasks, tid);
	struct proc_task existing;

	if (task)
		return task;
	if (tasks->by_tid.count == TASK_LIMIT)
		map_remove(&tasks->by_tid, map_first(&tasks->by_tid));
	task = map_obtain(&tasks->by_tid, &tid, sizeof(tid), sizeof(*task), NULL);
	task->pid = pid;
	if (tasks->is_live && proc_task_read(&existing, pid, tid))
		memcpy(task->comm, existing.comm, sizeof(task->comm));
	return task;
}

/* The tasks that were there before perf come in any order, so each is checked when first needed. */
static bool is_in_target_process(struct traced_tasks *tasks, struct traced_task *task, int depth)
{
	if (!task || depth == ANCESTOR_LIMIT)
		return false;
	if (task->is_checked)
		return task->is_target;

	const id_list *pids = &tasks->filter->pids;

	task->is_checked = true;
	task->is_target = id_list_has(pids, task->pid);
	if (!task->is_target && task->parent_pid)
		task->is_target =
			id_list_has(pids, task->parent_pid) ||
			is_in_target_process(tasks, traced_tasks_find(tasks, task->parent_pid),
					     depth + 1);
	return task->is_target;
}

void traced_tasks_keep_to(struct traced_tasks *tasks, const proc_task_list *known)
{
	tasks->ignores_strangers = true;
	vector_for_each(task, known)
		obtain(tasks, task->pid, task->tid);
}

static bool is_stranger(const struct traced_tasks *tasks, uint32_t tid)
{
	return tasks->ignores_strangers && !traced_tasks_find(tasks, tid);
}

static void forget(struct traced_tasks *tasks, uint32_t tid)
{
	struct traced_task *task = traced_tasks_find(tasks, tid);

	if (task)
		map_remove(&tasks->by_tid, task);
}

static bool apply_fork(struct traced_tasks *tasks, const struct perf_record *record)
{
	struct task_change change = perf_task_change(record);
	const struct traced_task *parent = traced_tasks_find(tasks, change.parent_tid);
	struct traced_task child = { .pid = change.pid, .parent_pid = change.parent_pid };

	/* The child may have the number of a known task that has exited. */
	if (is_stranger(tasks, change.parent_tid)) {
		forget(tasks, change.tid);
		return false;
	}
	if (parent)
		memcpy(child.comm, parent->comm, sizeof(child.comm));

	struct traced_task *task = obtain(tasks, change.pid, change.tid);

	/*
	 * perf may have named a task that was there before it, and only then synthesized its fork.
	 */
	if (task->comm[0] && (!record->time_ns || !child.comm[0]))
		memcpy(child.comm, task->comm, sizeof(child.comm));
	*task = child;
	if (tasks->filter && record->time_ns)
		is_in_target_process(tasks, task, 0);
	return true;
}

static bool apply_exit(struct traced_tasks *tasks, const struct perf_record *record)
{
	uint32_t tid = perf_task_change(record).tid;
	struct traced_task *task = traced_tasks_find(tasks, tid);

	if (task)
		task->prunes_since_exit = 1;
	return !is_stranger(tasks, tid);
}

static bool apply_comm(struct traced_tasks *tasks, const struct perf_record *record)
{
	struct cursor body = record->body;
	uint32_t pid = cursor_u32(&body), tid = cursor_u32(&body);

	if (is_stranger(tasks, tid))
		return false;

	struct traced_task *task = obtain(tasks, pid, tid);

	task->pid = pid;
	task->prunes_since_exit = 0;
	copy_name(task->comm, cursor_string(&body), sizeof(task->comm));
	return true;
}

bool traced_tasks_apply(struct traced_tasks *tasks, const struct perf_record *record)
{
	switch (record->type) {
	case PERF_RECORD_FORK:
		return apply_fork(tasks, record);
	case PERF_RECORD_EXIT:
		return apply_exit(tasks, record);
	case PERF_RECORD_COMM:
		return apply_comm(tasks, record);
	default:
		return true;
	}
}

bool traced_tasks_identify(struct traced_tasks *tasks, uint32_t pid, uint32_t tid, struct key *key)
{
	struct traced_task *task = obtain(tasks, pid, tid);

	if (tasks->filter && !id_list_has(&tasks->filter->tids, tid) &&
	    !is_in_target_process(tasks, task, 0))
		return false;
	tasks->has_matched = true;
	key->pid = pid;
	key->tid = tid;
	memcpy(key->comm, task->comm, sizeof(key->comm));
	if (!tid)
		copy_name(key->comm, "swapper", sizeof(key->comm));
	memcpy(key->process, pid == tid ? key->comm : obtain(tasks, pid, pid)->comm,
	       sizeof(key->process));
	return true;
}

void traced_tasks_prune(struct traced_tasks *tasks)
{
	map_for_each(struct traced_task, task, &tasks->by_tid) {
		if (task->prunes_since_exit && task->prunes_since_exit++ > 1)
			map_remove(&tasks->by_tid, task);
	}
}

void traced_tasks_clear(struct traced_tasks *tasks)
{
	map_clear(&tasks->by_tid);
}
