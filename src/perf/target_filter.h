/*
 * Narrows to a target an event that opens only for whole CPUs, as AMD's IBS before Linux 6.2.
 *
 * A second event, the marker, follows the target in the usual way and writes to the same pages:
 * when one of its threads gets or leaves the CPU, calls exec, or has run for 10 ms. So each CPU's
 * records say in order which thread of the target is running, whether that is a command, a cgroup
 * or a list of tasks. The samples of all other threads go as the pages are drained, and so reach
 * neither a view nor a file.
 */
#pragma once

#include "base/buffer.h"
#include "base/cpus.h"
#include "base/error.h"

struct evlist;
struct evlist_target;

/* All zeroes keeps everything. */
struct target_filter {
	uint32_t marker;	     /* its index; the event that is filtered comes just before */
	uint32_t running[CPU_LIMIT]; /* the tid of the target's thread on each CPU, or 0 */
};

/* Filters the event that was last added to the event list, which can have only one such. */
bool target_filter_add(struct evlist *evlist, const struct evlist_target *target,
		       struct error *error);
/* Takes other threads' samples, and the marker's records, out of a CPU's records after `start`. */
void target_filter_apply(struct evlist *evlist, uint32_t cpu, struct buffer *records, size_t start);
