/*
 * A *turn* of an event loop is what it does between two polls. A poll that finds work does not
 * block, so no hook sees it. But each of the timer's samples has a number that stays the same
 * throughout a turn, and their weights add up to the time for which that turn ran.
 */
#pragma once

#include "table/aggregator.h"

/* All zeroes is empty. */
struct loop_turns {
	struct map by_tid;
};

/* These two add a fact to the tick for the time in long turns. */
void loop_turns_see(struct loop_turns *turns, const struct wait *run, uint64_t number,
		    struct tick *tick);
void loop_turns_end_tick(struct loop_turns *turns, struct tick *tick);
void loop_turns_clear(struct loop_turns *turns);
