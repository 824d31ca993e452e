/*
 * An outsider is a process outside the target that the target waits for, itself or through others.
 * No hook follows it. Instead its threads are looked at some 40 times a second, for as long as it
 * is awaited, which gives FACT_OUTSIDER and FACT_ACTIVITY.
 */
#pragma once

#include "collect/surroundings/peers.h"
#include "collect/surroundings/troubles.h"

/* All zeroes is none. */
struct outsiders {
	struct map processes; /* by pid */
	uint64_t period_ns, due_ns;
};

/* Gives at most `limit` children of a process's main thread, in no order. Returns how many. */
size_t youngest_children(uint32_t pid, uint32_t *children, size_t limit);

/*
 * It is dropped again unless this is repeated within a few seconds. If it `forks` for each client,
 * its children count as its threads.
 */
void outsiders_watch(struct outsiders *outsiders, struct probes *probes, uint32_t pid, bool forks);
/* When the next look is due, or 0 if the next tick is soon enough. */
uint64_t outsiders_due_ns(const struct outsiders *outsiders);
/* What they wait for goes on to `peers` and `troubles`. */
void outsiders_look(struct outsiders *outsiders, const struct scene *scene, struct peers *peers,
		    struct troubles *troubles);
void outsiders_clear(struct outsiders *outsiders);
