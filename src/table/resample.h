/*
 * Makes a tick small enough to keep for months. downsample.c would sum its light entries under
 * [other], which in a profile of many stacks is most of them. Here they are *resampled* instead: of
 * each few, one is drawn by weight, and takes the time of all. So a thread's totals by state and by
 * reason stay exact, and their split by stack, object, lock and culprit stays unbiased.
 */
#pragma once

#include "table/history.h"

/*
 * Makes the set of the tids and pids of the threads with the most time that is not idle. Returns
 * false, and makes none, if the tick has no more threads than that.
 */
bool tick_find_busiest_threads(const struct tick *tick, const struct entry_type *type, size_t limit,
			       struct map *ids);
/* The other threads lose their numbers, and so are summed by name. */
void tick_keep_threads(struct tick *tick, const struct map *ids);
/*
 * Leaves about `limit` entries, and as many samples, beside one for each thread, state and reason.
 * Histograms become coarser.
 */
void tick_resample(struct tick *tick, const struct entry_type *type, size_t limit);
