/* Finds the processes whose time in a tick is worth a look at their limits, CPUs and disks. */
#pragma once

#include "table/aggregator.h"

#define TROUBLE_LIMIT 24 /* in one tick */

struct hardship {
	uint64_t running_ns, runnable_ns, uninterruptible_ns;
};

struct trouble {
	struct party process;
	struct hardship time;
	uint32_t queued_tid; /* a thread that was runnable for long */
	uint64_t queued_ns;
	bool lacks_cpu, awaits_disk, is_target;
};

typedef VECTOR(struct trouble) trouble_list;

/* Both map a pid to its struct trouble. All zeroes is ready for use. */
struct troubles {
	struct map this_tick, last_tick;
};

/* For a thread outside the target. */
void troubles_add(struct troubles *troubles, const struct party *thread, struct hardship time);
/* Adds the target's own time, and appends the worst of all. */
void troubles_end_tick(struct troubles *troubles, const struct aggregator *aggregator,
		       trouble_list *worst);
/* Whether the process was in the target in the last tick. */
bool troubles_know_target(const struct troubles *troubles, uint32_t pid);
void troubles_clear(struct troubles *troubles);
