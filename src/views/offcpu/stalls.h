/*
 * Finds stalls while pxtop captures. A *stall* is a wait, or a turn of an event loop, that is far
 * longer than is usual at its place, and rare there. After each tick:
 *
 *   usual.c     learns from the tick how long the waits at each place usually are
 *   turns.c     finds the long turns among the timer's samples
 *   stalls.c    picks the unusual ones of those and of the long waits, and groups them by time
 *   excerpt.c   cuts that time out of the event logs, for the wait graph to explain
 *
 * The findings go into the data set's log, once their program has been seen for long enough to
 * tell that they are rare.
 */
#pragma once

#include "views/offcpu/turns.h"

/* One that is explained, but not yet judged. */
struct pending_stall {
	struct finding finding;
	struct place_key place;
	uint64_t length_ns; /* as its place knows it */
};

/* The offcpu view's state. */
struct stall_search {
	struct usual usual;
	struct turn_search turns;
	size_t seen_waits, seen_runs; /* in the event log */
	episode_list episodes;	      /* that may be joined by others in the next tick */
	VECTOR(struct pending_stall) pending;
};

/* Turns on the event logs. */
void stalls_connect(struct view_data *data);
void stalls_find(struct view_data *data, bool is_last);
void stalls_clear(struct view_data *data);
