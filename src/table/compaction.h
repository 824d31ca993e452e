/*
 * Makes old history smaller, in three ways: it joins ticks, folds ended open waits into entries,
 * and downsamples, which merges light entries by dropping fields of their keys. Totals stay exact.
 */
#pragma once

#include "table/history.h"

/* Makes one tick of those in the window, and of the open waits that lie in it. */
void history_join(struct history *history, struct window window, uint64_t threshold_ns);
/*
 * Joins the ticks, up to the first unresolved one after the oldest. Threads, processes and
 * addresses that `fields` does not name are merged too, so that their churn costs no memory.
 */
void history_merge(struct history *history, uint32_t fields, uint64_t threshold_ns);
/* Turns each ended open wait that lies in the window into entries of the ticks that it spans. */
void history_fold_open_waits(struct history *history, struct window window, uint64_t threshold_ns);

/* The number of entries, samples and direct events that downsampling can reduce. */
static inline size_t tick_size(const struct tick *tick)
{
	return tick->entries.count - MIN(tick->residue, tick->entries.count) + tick->samples.count +
	       tick->directs.count + tick->facts.count;
}

/* An entry's histogram widens as ticks are joined, to over ten times the size of the entry. */
struct footprint tick_footprint(struct tick *tick);

/* The others count as dropped. */
void tick_keep_longest_directs(struct tick *tick, size_t kept);
/* The same over all ticks together. */
void history_keep_longest_directs(struct history *history, size_t kept);
/*
 * Keeps the heaviest entries and the longest direct events, up to the limit. Lighter entries lose
 * their thread and address, and the lightest their stack and name too. Those are the residue: one
 * for each kind and CPU, on top of the limit.
 */
void tick_downsample(struct tick *tick, const struct entry_type *type, size_t limit);
