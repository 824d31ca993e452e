/* Makes old history smaller. Totals stay exact. */
#pragma once

#include "table/history.h"

/* Makes one tick of those in the window, and of the open waits that lie in it. */
void history_join(struct history *history, struct window window, uint64_t threshold_ns);
/*
 * Joins all settled ticks. Threads, processes and addresses that `fields` does not name are merged
 * too, so that their churn costs no memory.
 */
void history_merge(struct history *history, uint32_t fields, uint64_t threshold_ns);
/* Shares out among their ticks the ended open waits that lie in the window. */
void history_dissolve_open_waits(struct history *history, struct window window,
				 uint64_t threshold_ns);

/* Of what downsampling can make smaller. */
static inline size_t tick_size(const struct tick *tick)
{
	return tick->entries.count - MIN(tick->residue, tick->entries.count) + tick->samples.count +
	       tick->directs.count;
}

/* An entry's histogram widens as ticks are joined, to over ten times the size of the entry. */
struct footprint tick_footprint(struct tick *tick);

/*
 * Keeps the heaviest entries and the longest direct events. Lighter entries lose their thread and
 * address, and the lightest their stack and name too. Those are one for each kind and CPU, and come
 * on top of the limit.
 */
void tick_downsample(struct tick *tick, const struct entry_type *type, size_t limit);
