/*
 * The target: which tasks and CPUs are watched. It is given as pids, tids, a command or a cgroup,
 * and with none of those it is the whole machine.
 *
 * BPF sources mark its tasks in the kernel. Those that use perf events list them with proc_tasks.h
 * instead, and read with proc_stack.h where they are already blocked. cgroup_target.h finds the
 * cgroup that a user names, and cgroups.h gives the path of any cgroup from its id.
 *
 * process_list.h reads the value of -p, and live_names.h turns the names in it into pids.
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

/* A name that was given to -p. All but its text is known once it has been looked up. */
struct target_name {
	char *text;
	size_t processes;
	uint32_t first_pid;
	uint32_t left_out_pid; /* of an ancestor of pxtop that has the name; or 0 */
};

/* All zeroes is the whole machine. */
struct target {
	id_list pids; /* with their descendants */
	VECTOR(struct target_name) names;
	size_t named_pids; /* so many of the pids, which come last, were found by those names */
	id_list tids;
	bool command;		     /* the process that pxtop forks, with its descendants */
	struct cgroup_target cgroup; /* with those below it; none for any */
	struct cpu_list cpus;	     /* empty for all */
};

static inline bool target_lists_tasks(const struct target *target)
{
	return target->pids.count || target->names.count || target->tids.count;
}

static inline bool target_is_machine(const struct target *target)
{
	return !target_lists_tasks(target) && !target->command && !target->cgroup.id;
}

/* Adds the processes that one of its names has been found to stand for. */
void target_add_named(struct target *target, struct target_name *name, const id_list *pids);
/* Checks that its tasks and CPUs exist on this machine. */
bool target_check(const struct target *target, struct error *error);
void target_free(struct target *target);
