/* Follows each pid through fork, exec and exit, so that a late stack still finds its mappings. */
#pragma once

#include "base/map.h"
#include "symbols/space.h"

struct processes {
	struct objects *objects;
	struct map by_pid;
};

void processes_clear(struct processes *processes);

/*
 * Events come in order of time. This takes over `object`, which goes with PROCESS_MAP, and
 * `present`, which goes with PROCESS_PRESENT; either may be NULL.
 */
void processes_apply(struct processes *processes, const struct process_event *event,
		     struct object *object, struct space *present);

/* The address space that a thread had at that time, or NULL if that cannot be known. */
struct space *processes_find(struct processes *processes, uint32_t pid, uint32_t tid,
			     uint64_t time_ns, uint64_t start_stack);
