/*
 * Explains one stall. Ticks are too long for that: in a second of ordinary work, its 300 ms would
 * be lost. So its time is cut out of the event logs as a data set of its own, an *excerpt*, with
 * one tick. That has the long waits, the timer's samples and the facts, and is asked for its
 * findings like any other.
 */
#pragma once

#include "report/query.h"

/* `stalled` is as in struct view_query. The caller frees the findings. */
void excerpt_explain(const struct dataset *dataset, struct window window, const struct map *stalled,
		     struct findings *findings);
