/*
 * Opens the files, perf maps and address spaces that process events name, while the processes are
 * still there. It belongs to the opening thread. The work runs under the watchdog in batches, since
 * a switch of threads costs as much as opening a file.
 */
#pragma once

#include "symbols/process/processes.h"

#define OPENER_BATCH 64

struct open_request {
	const struct process_event *event;
	struct process_files *files; /* for the result */
	bool wants_perf_map;
};

/* Set `objects` and zero the rest. */
struct opener {
	struct objects *objects;
	/* The pids that have mapped JIT-compiled code in this tick. */
	struct map jit_pids;
	struct open_request waiting[OPENER_BATCH];
	size_t waiting_count;
};

/* The event and the files must last until opener_flush(), by when the files are filled in. */
void opener_add(struct opener *opener, const struct process_event *event,
		struct process_files *files);
void opener_flush(struct opener *opener);
void opener_clear(struct opener *opener);
