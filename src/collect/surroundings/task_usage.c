/* Finds the change in each thread's counters. */
#include "collect/surroundings/task_usage.h"

#include "base/text.h"

static struct task_totals *find(const struct map *totals, uint32_t tid)
{
	return map_find(totals, &tid, sizeof(tid));
}

const struct task_totals *task_usage_find(const struct task_usage *usage, uint32_t tid)
{
	return find(&usage->totals, tid);
}

static bool is_in(const struct map *totals, const struct task_totals *task)
{
	const struct task_totals *other = find(totals, task->tid);

	return other && other->born_ns == task->born_ns;
}

/*
 * The counters of a thread that ends are added to its process's, and those of a process to its
 * parent's. What they held at the last reading is no new use by the heir.
 */
static void pass_on_to_heirs(struct map *before, const struct map *now)
{
	map_for_each(const struct task_totals, ended, before) {
		if (is_in(now, ended))
			continue;

		bool outlived = ended->tid != ended->pid && find(now, ended->pid);
		struct task_totals *heir = find(before, outlived ? ended->pid : ended->parent);

		if (!heir)
			continue;
		heir->running_ns += ended->running_ns;
		heir->disk_bytes += ended->disk_bytes;
		if (!outlived)
			heir->childrens_running_ns += ended->running_ns;
	}
}

static void list_changes(struct task_usage *usage, const struct map *now)
{
	map_for_each(const struct task_totals, task, now) {
		struct task_totals change = *task;

		if (is_in(&usage->totals, task)) {
			const struct task_totals *before = find(&usage->totals, task->tid);

			change.running_ns = growth(before->running_ns, task->running_ns);
			change.disk_bytes = growth(before->disk_bytes, task->disk_bytes);
			change.childrens_running_ns =
				growth(before->childrens_running_ns, task->childrens_running_ns);
		} else if (task->born_ns < usage->read_ns) {
			continue;
		}
		if (change.running_ns || change.disk_bytes)
			vector_push(&usage->changes, change);
	}
}

void task_usage_measure(struct task_usage *usage, const struct scene *scene)
{
	totals_list tasks = { 0 };
	struct map now = { 0 };

	probes_sum_tasks(scene->probes, &tasks);
	vector_for_each(task, &tasks) {
		struct task_totals *kept =
			map_obtain(&now, &task->tid, sizeof(task->tid), sizeof(*kept), NULL);

		*kept = *task;
		copy_name(kept->process, task->process, COMM_SIZE);
	}
	vector_free(&tasks);
	usage->changes.count = 0;
	usage->covered_ns = scene_time_since(scene, usage->read_ns);
	if (usage->covered_ns) {
		pass_on_to_heirs(&usage->totals, &now);
		list_changes(usage, &now);
	}
	map_clear(&usage->totals);
	usage->totals = now;
	usage->read_ns = scene->now_ns;
}

void task_usage_list_targets(const struct task_usage *usage, trouble_list *processes)
{
	map_for_each(const struct task_totals, task, &usage->totals) {
		struct trouble trouble = { .process.pid = task->pid };

		copy_name(trouble.process.process, task->process, COMM_SIZE);
		if (task->is_target && !task->is_kernel_thread && task->tid == task->pid &&
		    processes->count < TROUBLE_LIMIT)
			vector_push(processes, trouble);
	}
}

void task_usage_sweep(struct task_usage *usage, uint64_t time_ns)
{
	if (time_ns - usage->read_ns > STALE_NS)
		task_usage_clear(usage);
}

void task_usage_clear(struct task_usage *usage)
{
	map_clear(&usage->totals);
	vector_free(&usage->changes);
	*usage = (struct task_usage){ 0 };
}
