/*
 * Divides the exact figures of a pool of threads among the stacks that were sampled in it.
 *
 * Each thread gets the pool's shares, and its pieces add up to its own count and total. A thousand
 * threads times a thousand stacks would be too many pieces, so only the heavy stacks are given to
 * every thread. The light ones are dealt out in turn, which keeps the total of each.
 */
#pragma once

#include "base/map.h"

#include "base/vector.h"
#include "table/entry.h"

struct pool {
	const struct entry_type *type;
	entry_list unsampled;
	struct map *home; /* whose values their stats are. Each is removed once it is divided */
	/* The count of each is a number of samples, and its time and histogram are of the waits
	 * that those stand for. */
	entry_list samples;
	bool lends_culprits; /* the threads that held up one member may have held up another */
	bool gives_means;    /* in place of the samples' histogram, which costs far more */
};

/* Calls back for each piece. The pool must have a sample. */
void pool_apportion(const struct pool *pool, entry_visitor *visit, void *context);
