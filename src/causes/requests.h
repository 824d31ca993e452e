/*
 * Tells a thread that is idle from one that is parked or asleep in the middle of a request, when no
 * rule knows its program. Either of two things shows it:
 *
 * - The thread reads requests from clients itself, and that is where it idles. A sleep, or a wait
 * on a condition variable far below that place, comes between a request and its reply.
 * - Threads take turns: they wait in a function, and another of their kind wakes them from that
 *   same function, as with a pool of connections. Workers are woken by a producer instead.
 */
#pragma once

#include "causes/graph.h"

/* Call it for each entry of an EDGE_PARKED. */
void requests_see_parked(struct edge *edge, const struct key *wait, uint64_t total_ns);
/* Changes the kind of those of the thread's edges. */
void requests_find_waits(struct node *node, bool is_stalled);
