/* Finds in sysfs the events that sample memory accesses on this machine. */
#pragma once

#include <linux/perf_event.h>

#include "base/cpus.h"
#include "base/error.h"
#include "base/vector.h"

#define MEMORY_EVENT_NAME_SIZE 96

struct memory_event {
	const char *role; /* perf's name for it, which -e takes */
	char name[MEMORY_EVENT_NAME_SIZE];
	struct perf_event_attr attributes;
	bool has_leader; /* which must be opened first, in one group with it */
	char leader_name[MEMORY_EVENT_NAME_SIZE];
	struct perf_event_attr leader;
	struct cpu_list cpus; /* empty for all */
	bool is_precise;      /* and so can leave out user or kernel code, which AMD's cannot */
};

typedef VECTOR(struct memory_event) memory_event_list;

/*
 * Appends them. `latency` is in cycles. Fails with "memory events not supported" if there are none.
 */
bool pmu_find_memory_events(uint64_t latency, memory_event_list *events, struct error *error);
