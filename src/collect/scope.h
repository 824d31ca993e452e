/* What the collectors are asked to watch, and how closely. */
#pragma once

#include "base/cpus.h"
#include "base/vector.h"

typedef VECTOR(uint32_t) id_list;

struct scope {
	id_list pids; /* with their descendants */
	id_list tids;
	bool command;	      /* the process that pxtop forks, with its descendants */
	uint64_t cgroup_id;   /* 0 for any */
	struct cpu_list cpus; /* empty for all */
	bool exact;
	uint32_t stack_bytes; /* of each user stack, to copy */

	/* Where names come from, beside the usual places. */
	const char *kallsyms;
	const char *symfs;
	bool debuginfod;
};

static inline bool scope_is_machine(const struct scope *scope)
{
	return !scope->pids.count && !scope->tids.count && !scope->command && !scope->cgroup_id;
}
