/*
 * Opens what process events name, while the processes are still there. The work is done under the
 * watchdog, many events at a time, since a switch of threads costs as much as opening a file.
 */
#pragma once

#include "symbols/process/processes.h"

#define OPENER_BATCH 64

struct opening {
	const struct process_event *event;
	struct process_files *files; /* for the result */
	bool wants_perf_map;
};

struct opener {
	struct objects *objects;
	struct map generators; /* the pids that have mapped generated code since the last tick */
	struct opening waiting[OPENER_BATCH];
	size_t waiting_count;
};

/* The event and the files must last until opener_flush(), by which the files are filled in. */
void opener_add(struct opener *opener, const struct process_event *event,
		struct process_files *files);
void opener_flush(struct opener *opener);
void opener_clear(struct opener *opener);
