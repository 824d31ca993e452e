/*
 * A JVM stops all of its threads at a *safepoint* to collect garbage, and for a few other
 * operations. Only the threads that were running are seen to wait for that. But its VM Thread does
 * nothing else, so the time in which that one is not idle is the length of the pauses.
 */
#pragma once

#include "causes/graph.h"

/* `waits` is the view that has the evidence. */
void pauses_explain(struct graph *graph, const struct view *waits);
