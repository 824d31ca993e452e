/*
 * Divides the exact totals of a pool's recipients among its samples: the last step of estimator.h.
 *
 * An *outcome* is what a sample shows of a wait: its stack, hint and culprit. Each recipient's
 * entry is split into *estimates*, one for each outcome, in proportion to the outcomes' weights.
 * The estimates add up to the entry's own count and total.
 *
 * A thousand threads times a thousand outcomes would be too many estimates. So outcomes are put
 * into *groups*: a heavy one is a group by itself, and similar light ones share a group. Every
 * recipient gets its share of every group. Within a group, the outcomes are used up one after
 * another, each until it has had its quota of time. That keeps the total of each outcome over the
 * pool, though not for each thread.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "table/entry.h"

struct pool {
	const struct entry_type *type;
	entry_list unsampled; /* the recipients' entries */
	/* It holds their statistics. Each is freed and removed once it has been divided. */
	struct map *unsampled_map;
	/* The donors': see estimator_add_sample(). */
	entry_list samples;
	bool shares_culprits;  /* a donor's culprit may have held up a recipient too */
	bool omits_histograms; /* an estimate has only its mean length, which costs far less */
};

/* Calls back for each estimate. The pool must have a sample. */
void pool_apportion(const struct pool *pool, entry_visitor *visit, void *context);
