/*
 * Remembers the stacks of recent samples of running threads, with their trails (unwind/trail.h). A
 * hot loop gives the same few again and again, and those are then neither copied nor unwound. It
 * belongs to the main thread.
 *
 * An entry is made or used only for a sample that is later than every change to its address space.
 */
#pragma once

#include "symbols/resolver.h"

#define CHANGE_SLOTS 1024

/* All zeroes is an empty cache, which gives nothing until `complete_ns` is set. */
struct sample_cache {
	uint64_t complete_ns; /* it has been told of every change before this time */
	struct map entries;
	struct buffer key;		   /* reused for each lookup */
	uint64_t changed_ns[CHANGE_SLOTS]; /* by pid, modulo the size */
	uint32_t ticks;
};

/* NULL if it has none. The caller gets no reference. */
struct stack *sample_cache_find(struct sample_cache *cache, const struct raw_stack *raw);
/* The raw stack has been unwound to this one, and has its trail. */
void sample_cache_add(struct sample_cache *cache, const struct raw_stack *raw, struct stack *stack);
void sample_cache_invalidate(struct sample_cache *cache, const struct process_event *event);
void sample_cache_free(struct sample_cache *cache);
