/* What the collectors are asked to watch, and how closely. */
#pragma once

#include "base/cpus.h"
#include "base/text.h"
#include "collect/tasks/cgroup_target.h"
#include "table/access.h"

typedef VECTOR(uint32_t) id_list;

static inline bool id_list_has(const id_list *ids, uint32_t wanted)
{
	vector_for_each(id, ids) {
		if (*id == wanted)
			return true;
	}
	return false;
}

enum source_choice {
	SOURCE_AUTO,
	SOURCE_BPF,
	SOURCE_PERF,
};

#define DEFAULT_LOAD_LATENCY 30
#define DEFAULT_LEAST_SHARE (SHARE_UNIT / 200)

/* The c2c view's. */
struct memory_options {
	enum engine engine;
	uint64_t latency; /* in cycles */
	bool has_own_latency;
	uint64_t least_share;
	bool only_user, only_kernel;
	bool never_watches;
	bool is_verbose;
	word_list events; /* empty for all */
};

struct scope {
	id_list pids; /* with their descendants */
	id_list tids;
	bool command;		     /* the process that pxtop forks, with its descendants */
	struct cgroup_target cgroup; /* with those below it; none for any */
	struct cpu_list cpus;	     /* empty for all */
	bool exact;
	uint64_t memory_bytes;	 /* the cap on the heap; 0 for none */
	uint32_t stack_bytes;	 /* of each user stack, to copy */
	bool perf_copies_stacks; /* at every event, instead of following frame pointers */
	bool keeps_addresses;	 /* of user frames */
	enum source_choice source;
	struct memory_options memory;
	uint64_t kwork_classes; /* a bit for each that perf events should cover; 0 for all */
	bool kwork_stacks;
	bool omits_self_time;
	bool counts_parked; /* the lock view wants every futex wait */
	bool keeps_to_perf; /* the lock view has only what perf's has: no futex and no owner's stack
			     */
	const struct run_observer *observer; /* may be NULL */

	/* Where names come from, beside the usual places. */
	const char *kallsyms, *vmlinux;
	const char *symfs;
	const char *reasons; /* the user's own rules */
	bool debuginfod;
};

static inline bool scope_is_machine(const struct scope *scope)
{
	return !scope->pids.count && !scope->tids.count && !scope->command && !scope->cgroup.id;
}
