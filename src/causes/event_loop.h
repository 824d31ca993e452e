/*
 * An event loop serves all its clients from one thread, so a callback that waits or runs for long
 * holds up every one of them. In another thread, the same sleep would be idleness.
 */
#pragma once

#include "causes/graph.h"

/* The views are those with the evidence: of a loop that is blocked, and of one that runs. */
void event_loops_explain(struct graph *graph, const struct view *waits, const struct view *runs);
