/* Merges batches of records, each in any order, into one sequence by time. */
#pragma once

#include "perf/record.h"

/* Of two records with one time, the one from the earlier batch comes first. */
struct merge_position {
	uint64_t time_ns;
	uint64_t batch;
};

static inline int merge_compare(struct merge_position a, struct merge_position b)
{
	if (a.time_ns != b.time_ns)
		return COMPARE(a.time_ns, b.time_ns);
	return COMPARE(a.batch, b.batch);
}

struct merge_batch;

struct merge_head {
	struct merge_position position;
	struct merge_batch *batch;
};

/* All zeroes is empty. */
struct merger {
	VECTOR(struct merge_head) heap;
	struct merge_batch *spent; /* it holds the record that was last taken */
};

/* Takes over the bytes, and leaves the buffer empty. Only the kernel's records are kept. */
void merger_add(struct merger *merger, struct perf_events *events, struct buffer *records,
		uint64_t number);
void merger_free(struct merger *merger);

/* The position of the next record, or NULL if there is none. */
static inline const struct merge_position *merger_peek(const struct merger *merger)
{
	return merger->heap.count ? &merger->heap.items[0].position : NULL;
}

/* The next record, of which there must be one. It lasts until the next call. */
const void *merger_take(struct merger *merger);
