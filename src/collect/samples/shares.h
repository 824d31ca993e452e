/*
 * Divides a thread's pool of waits (ledger.h) among its sightings, at the end of a tick. A sweep
 * finds a thread in a wait in proportion to the wait's length, so each sighting stands for the time
 * between two sweeps. If a tick has no sighting of a kind, those of an earlier one serve.
 */
#pragma once

#include "collect/samples/ledger.h"
#include "collect/samples/sighting.h"

struct sighting_list {
	VECTOR(struct sighting) list;
	bool is_of_this_tick;
};

/* All zeroes is empty. */
struct sightings {
	struct sighting_list voluntary, preempted;
	/* The queued time that was seen after a preemption and after a wake-up. Both fade. */
	double preempted_ns, woken_ns;
};

/* Copies the sighting. */
void sightings_add(struct sightings *sightings, const struct sighting *sighting);
/* The same for a wait that is no fair sample. It serves only while there is no other. */
void sightings_add_fallback(struct sightings *sightings, const struct sighting *sighting);
void sightings_free(struct sightings *sightings);

/* The handler may add a stack to the sighting. */
typedef void share_handler(void *context, struct sighting *sighting,
			   const struct counted_waits *share);

/* Calls back for each sighting's share, and ends the tick. The shares add up to the pool. */
void sightings_divide(struct sightings *sightings, const struct wait_pool *pool,
		      share_handler *handler, void *context);
