/*
 * The target: which tasks and CPUs are watched. It is given as pids, tids, a command or a cgroup,
 * and with none of those it is the whole machine.
 *
 * BPF sources mark its tasks in the kernel. Those that use perf events list them with proc_tasks.h
 * instead, and read with proc_stack.h where they are already blocked. cgroup_target.h finds the
 * cgroup that a user names, and cgroups.h gives the path of any cgroup from its id.
 */
#pragma once

#include "base/cpus.h"
#include "base/vector.h"
#include "collect/tasks/cgroup_target.h"

typedef VECTOR(uint32_t) id_list;

static inline bool id_list_has(const id_list *ids, uint32_t wanted)
{
	vector_for_each(id, ids) {
		if (*id == wanted)
			return true;
	}
	return false;
}

/* All zeroes is the whole machine. */
struct target {
	id_list pids; /* with their descendants */
	id_list tids;
	bool command;		     /* the process that pxtop forks, with its descendants */
	struct cgroup_target cgroup; /* with those below it; none for any */
	struct cpu_list cpus;	     /* empty for all */
};

static inline bool target_is_machine(const struct target *target)
{
	return !target->pids.count && !target->tids.count && !target->command && !target->cgroup.id;
}

/* Checks that its tasks and CPUs exist on this machine. */
bool target_check(const struct target *target, struct error *error);
void target_free(struct target *target);
