/*
 * While one of PostgreSQL's sessions waits for a lock, finds those that are in a transaction:
 * FACT_TRANSACTION. The kernel cannot know who holds such a lock, but a session shows its state in
 * its title, as ps prints it. A title has no query, and only the state is kept.
 */
#pragma once

#include "collect/surroundings/scene.h"
#include "collect/surroundings/troubles.h"

/* It reads only the target's processes. Call it after troubles_end_tick(). */
void transactions_find(const struct scene *scene, const struct aggregator *aggregator,
		       const struct troubles *troubles);
