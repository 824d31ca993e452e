/*
 * Remembers the stack of each recent callchain, so that one which repeats is named only once. It
 * belongs to the main thread.
 */
#pragma once

#include "symbols/resolver.h"

#define GENERATION_SLOTS 1024

/* All zeroes is an empty cache. */
struct callchain_cache {
	struct map stacks; /* from a header and the addresses to a struct stack *, which it holds */
	struct buffer key; /* reused for each lookup */
	/*
	 * Counts the events of each pid, modulo the size. The count is part of the key, so a change
	 * to an address space makes its old entries unreachable.
	 */
	uint32_t generations[GENERATION_SLOTS];
};

/*
 * The entry for a raw stack that has no registers. It lasts until the next call. If it is NULL, the
 * caller stores there a reference for the cache to own.
 */
struct stack **callchain_cache_obtain(struct callchain_cache *cache, const struct raw_stack *raw);
/* Stops giving the stacks whose names the event may have changed. */
void callchain_cache_invalidate(struct callchain_cache *cache, const struct process_event *event);
void callchain_cache_free(struct callchain_cache *cache);
