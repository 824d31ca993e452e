/* The threads that are in the target now. */
#include "collect/tasks/proc_tasks.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "symbols/process/proc_stat.h"

#define PF_KTHREAD 0x00200000
#define ANCESTOR_LIMIT 4096

/* A read of stat blocks while the task is stuck in exec. These files do not, but lack its CPU. */
static bool read_without_stat(struct proc_task *task, uint32_t pid, uint32_t tid)
{
	scoped_buffer struct buffer status = { 0 };
	scoped_buffer struct buffer name = { 0 };

	if (!read_file(&status, "/proc/%" PRIu32 "/task/%" PRIu32 "/status", pid, tid) ||
	    !read_file(&name, "/proc/%" PRIu32 "/task/%" PRIu32 "/comm", pid, tid) || !name.size)
		return false;
	*task = (struct proc_task){
		.pid = pid,
		.tid = tid,
		.state = *status_field(&status, "State"),
		.parent_pid = (uint32_t)strtoul(status_field(&status, "PPid"), NULL, 10),
	};
	copy_name(task->comm, name.bytes, MIN(name.size, sizeof(task->comm)));
	return true;
}

bool proc_task_read(struct proc_task *task, uint32_t pid, uint32_t tid)
{
	scoped_buffer struct buffer text = { 0 };

	if (!proc_stat_load(&text, pid, tid))
		return read_without_stat(task, pid, tid);

	const char *name = strchr(text.bytes, '('), *end = strrchr(text.bytes, ')');

	if (!name || end < name)
		return false;
	*task = (struct proc_task){ .pid = pid,
				    .tid = tid,
				    .state = *proc_stat_text(&text, STAT_STATE),
				    .parent_pid = (uint32_t)proc_stat_number(&text, STAT_PARENT),
				    .is_kernel = proc_stat_number(&text, STAT_FLAGS) & PF_KTHREAD,
				    .cpu = (uint32_t)proc_stat_number(&text, STAT_CPU) };
	copy_name(task->comm, name + 1, MIN((size_t)(end - name), sizeof(task->comm)));
	return true;
}

static void list_numbers(const char *path, id_list *numbers)
{
	DIR *directory = opendir(path);
	uint64_t number;

	numbers->count = 0;
	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		if (parse_integer(entry->d_name, &number))
			vector_push(numbers, (uint32_t)number);
	}
	closedir(directory);
}

void proc_list_processes(id_list *pids)
{
	list_numbers("/proc", pids);
}

void proc_list_threads(uint32_t pid, id_list *tids)
{
	scoped_free char *path = must_asprintf("/proc/%" PRIu32 "/task", pid);

	list_numbers(path, tids);
}

/* Unlike stat, status does not wait for an exec. */
uint32_t proc_parent_of(uint32_t pid)
{
	scoped_buffer struct buffer status = { 0 };

	read_file(&status, "/proc/%" PRIu32 "/status", pid);
	return (uint32_t)strtoul(status_field(&status, "PPid"), NULL, 10);
}

static bool descends_from_any(uint32_t pid, const id_list *ancestors)
{
	for (int depth = 0; pid && ancestors->count && depth < ANCESTOR_LIMIT; depth++) {
		if (id_list_has(ancestors, pid))
			return true;
		pid = proc_parent_of(pid);
	}
	return false;
}

static void add_process(proc_task_list *tasks, const struct target *target, uint32_t pid)
{
	uint32_t own_pid = (uint32_t)getpid();
	id_list launcher = { .items = &own_pid, .count = 1 };
	bool is_whole = (!target->pids.count && !target->tids.count && !target->command) ||
			descends_from_any(pid, target->command ? &launcher : &target->pids);
	struct proc_task task;
	id_list tids = { 0 };

	if (is_whole || target->tids.count)
		proc_list_threads(pid, &tids);
	vector_for_each(tid, &tids) {
		if ((is_whole || id_list_has(&target->tids, *tid)) &&
		    cgroup_has_thread(&target->cgroup, pid, *tid) &&
		    proc_task_read(&task, pid, *tid)) {
			task.with_descendants = is_whole;
			vector_push(tasks, task);
		}
	}
	vector_free(&tids);
}

/* A pid of 0 is every one. */
static void add_processes(proc_task_list *tasks, const struct target *target, uint32_t only_pid)
{
	id_list pids = { 0 };

	if (only_pid)
		vector_push(&pids, only_pid);
	else
		proc_list_processes(&pids);
	vector_for_each(pid, &pids) {
		if (*pid != (uint32_t)getpid())
			add_process(tasks, target, *pid);
	}
	vector_free(&pids);
}

void proc_tasks_read(proc_task_list *tasks, const struct target *target)
{
	add_processes(tasks, target, 0);
}

/* Its ancestors are not checked: a daemon has left those through which it came into the target. */
void proc_tasks_read_process(proc_task_list *tasks, const struct target *target, uint32_t pid)
{
	struct target own = { .cgroup = target->cgroup };

	add_processes(tasks, target->tids.count ? target : &own, pid);
}
