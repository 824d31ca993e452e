/* Follows each pid through fork, exec and exit, so that a late stack still finds its mappings. */
#pragma once

#include "base/map.h"
#include "symbols/process/address_space.h"

struct processes {
	struct objects *objects;
	struct map by_pid;
	bool are_recorded; /* so /proc says nothing about them */
};

void processes_clear(struct processes *processes);

/* What was had from the process while it was still there. Any of it may be NULL. */
struct process_files {
	struct object *object;	   /* of PROCESS_MAP */
	struct perf_map *perf_map; /* of PROCESS_MAP, when it is of generated code */
	struct space *present;	   /* of PROCESS_FOUND */
};

/* Events come in order of time. This takes over the files. */
void processes_apply(struct processes *processes, const struct process_event *event,
		     const struct process_files *files);

/*
 * The address space that a thread had at that time, or NULL if that cannot be known. `start_stack`
 * is 0 for a stack from a perf event, which does not give it.
 */
struct space *processes_find(struct processes *processes, uint32_t pid, uint32_t tid,
			     uint64_t time_ns, uint64_t start_stack);
