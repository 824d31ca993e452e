/*
 * Knows what each traced process had mapped at any recent time. A stack is named some time after
 * its capture, when its process may have called exec or exited. So each pid is followed through
 * fork, exec and exit, and keeps its old address spaces until no stack can need them.
 *
 *   process_event.h  the input: forks, execs, mmaps and exits
 *   opener.h         opens what an event names, on the opening thread
 *   address_space.h  the mappings of one process between two execs
 *   perf_map.h       names for JIT-compiled code
 *   jit_code.h       frame layouts for JIT-compiled code
 *   live_process.h   reads /proc and memory with no risk of hanging; proc_stat.h parses stat
 *
 * The functions of this file belong to the unwinding thread.
 */
#pragma once

#include "base/map.h"
#include "symbols/process/address_space.h"

/* Set `objects` and `are_recorded`, and zero the rest. */
struct processes {
	struct objects *objects;
	struct map by_pid;
	/* They come from a recording, so /proc says nothing about them. */
	bool are_recorded;
};

void processes_clear(struct processes *processes);

/* What the opener got for an event while its process was still there. Each may be NULL. */
struct process_files {
	struct object *object;		 /* of PROCESS_MAP */
	struct perf_map *perf_map;	 /* of PROCESS_MAP, for JIT-compiled code */
	struct address_space *from_proc; /* of PROCESS_FOUND */
};

/* Events come in order of time. This takes over the files. */
void processes_apply(struct processes *processes, const struct process_event *event,
		     const struct process_files *files);

/*
 * The address space that a thread had at that time, or NULL if that cannot be known. If the events
 * do not tell, it is read from /proc. It lasts until the next PROCESS_WATERMARK is applied.
 * `start_stack` is mm->start_stack at the capture, or 0 for a perf sample, which does not give it.
 */
struct address_space *processes_find(struct processes *processes, uint32_t pid, uint32_t tid,
				     uint64_t time_ns, uint64_t start_stack);
/* The one that it has now, as far as the events have told; or NULL. */
struct address_space *processes_living(const struct processes *processes, uint32_t pid);
