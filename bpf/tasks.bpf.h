/* Finds a task's storage, its numbers in pxtop's pid namespace, and whether it is in a cgroup. */
#pragma once

#include "helpers.bpf.h"
#include "kernel.h"
#include "tasks.h"

#define CGROUP_DEPTH 32
#define CGROUP_HIERARCHIES 32

/*
 * A task is a target if it has storage here. Only tasks.bpf.c creates it: the other hooks run under
 * the scheduler's locks or arbitrary ones, where allocating is not safe.
 */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct task_storage);
} shared_tasks SEC(".maps");

/* NULL if the task is not a target. */
static __always_inline struct task_storage *storage_of(struct task_struct *task)
{
	return bpf_task_storage_get(&shared_tasks, task, NULL, 0);
}

/* How often it has left a CPU. */
static __always_inline uint64_t switches_of(const struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

static __always_inline struct upid upid_at(const struct pid *pid, uint64_t level)
{
	const struct upid *upid = (const void *)pid + bpf_core_field_offset(struct pid, numbers) +
				  level * bpf_core_type_size(struct upid);
	struct upid copy;

	bpf_probe_read_kernel(&copy, sizeof(copy), upid);
	return copy;
}

/* The task's id in a pid namespace, or 0 if it has none there. */
static __always_inline uint32_t pid_in_namespace(const struct task_struct *task, uint64_t namespace,
						 uint64_t level)
{
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);

	if (!pid || BPF_CORE_READ(pid, level) < level)
		return 0;

	struct upid upid = upid_at(pid, level);

	return (uint64_t)upid.ns == namespace ? (uint32_t)upid.nr : 0;
}

/* The including program defines OWN_NAMESPACE as its copy of pxtop's pid namespace. */
#define pid_in_own_namespace(task)                                                                 \
	pid_in_namespace(task, OWN_NAMESPACE.address, OWN_NAMESPACE.level)

/*
 * A css_set has a link to its cgroup in each hierarchy. Its subsys[] would be quicker, but misses
 * a hierarchy that has no controller, such as systemd's.
 */
static __always_inline const struct cgroup *cgroup_in(const struct css_set *set, uint32_t hierarchy)
{
	const struct list_head *head =
		(const void *)set + bpf_core_field_offset(struct css_set, cgrp_links);
	const struct list_head *node = BPF_CORE_READ(head, next);

	for (int i = 0; i < CGROUP_HIERARCHIES && node != head; i++) {
		const struct cgrp_cset_link *link =
			(const void *)node -
			bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
		const struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);

		if (BPF_CORE_READ(cgroup, root, hierarchy_id) == (int)hierarchy)
			return cgroup;
		node = BPF_CORE_READ(node, next);
	}
	return NULL;
}

/* It is global, so that the verifier checks its loops once and not for each path to a call. */
__attribute__((noinline)) int in_v1_cgroup(uint64_t set, uint32_t hierarchy, uint64_t cgroup_id)
{
	const struct cgroup *cgroup = cgroup_in((const void *)set, hierarchy);

	for (int depth = 0; depth < CGROUP_DEPTH && cgroup; depth++) {
		if (BPF_CORE_READ(cgroup, kn, id) == cgroup_id)
			return true;

		const struct cgroup_subsys_state *parent = BPF_CORE_READ(cgroup, self.parent);

		cgroup = parent ? BPF_CORE_READ(parent, cgroup) : NULL;
	}
	return false;
}

/* Whether the task is in that cgroup or below it. Hierarchy 0 is v2's, and an id of 0 is any. */
static __always_inline bool in_cgroup(const struct task_struct *task, uint32_t hierarchy,
				      uint64_t cgroup_id)
{
	if (!cgroup_id)
		return true;
	if (hierarchy)
		return in_v1_cgroup((uint64_t)BPF_CORE_READ(task, cgroups), hierarchy, cgroup_id);

	const struct cgroup_subsys_state *level = &task->cgroups->dfl_cgrp->self;

	for (int depth = 0; depth < CGROUP_DEPTH && level; depth++, level = level->parent) {
		if (level->cgroup->kn->id == cgroup_id)
			return true;
	}
	return false;
}

/* With a cgroup as the target, every task has storage, since any may enter it. */
static __always_inline bool is_in_target(const struct task_struct *task,
					 const struct task_storage *storage, uint32_t hierarchy,
					 uint64_t cgroup_id)
{
	return in_cgroup(task, hierarchy, cgroup_id) || (storage && storage->followed_ns);
}

/*
 * `storage` may be NULL only if pxtop is in the initial pid namespace, since the kernel's own ids
 * are then used.
 */
static __always_inline void identify(struct task_identity *identity, const struct task_struct *task,
				     const struct task_storage *storage)
{
	identity->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
	identity->pid = (uint32_t)task->tgid;
	identity->tid = (uint32_t)task->pid;
	/*
	 * Without this, clang makes one load serve both kinds of pointer, which the verifier
	 * refuses.
	 */
	__asm__ volatile("" ::: "memory");
	if (storage) {
		identity->pid = storage->pid;
		identity->tid = storage->tid;
		identity->namespace = storage->namespace;
		identity->namespace_tid = storage->namespace_tid;
	}
	/* A thread that calls exec takes over its leader's number. */
	if (task->pid == task->tgid)
		identity->tid = identity->pid;
	bpf_probe_read_kernel(identity->comm, COMM_SIZE, task->comm);
	bpf_probe_read_kernel(identity->process, COMM_SIZE, task->group_leader->comm);
}
