/* A perf event and its mmap pages. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

struct perf_ring {
	int fd; /* -1 while closed */
	struct perf_event_mmap_page *control;
	size_t mapped_size;
	uint64_t generation; /* cpu_generation() when it was opened */
};

/* What a ring for so many bytes of records maps, in whole pages and with its control page. */
size_t perf_ring_mapped_bytes(size_t bytes, size_t page_bytes);

/*
 * Either the thread or the CPU may be -1, for all. `bytes` is 0 or a power of two. Sets errno,
 * which is EAGAIN if the pages would pass the limit on locked memory.
 */
bool perf_ring_open(struct perf_ring *ring, const struct perf_event_attr *attributes, int tid,
		    int cpu, size_t bytes);
void perf_ring_close(struct perf_ring *ring);
/* Whether its CPU has been offline since. The kernel does not revive the events when it returns. */
bool perf_ring_is_dead(const struct perf_ring *ring, uint32_t cpu);

/* It only reads the control page, which stays in the cache while the CPU writes no record. */
static inline bool perf_ring_has_records(const struct perf_ring *ring)
{
	return ring->control && __atomic_load_n(&ring->control->data_head, __ATOMIC_RELAXED) !=
					ring->control->data_tail;
}

/*
 * Moves the records that are there now to the end of the buffer. Returns how much room was left, or
 * SIZE_MAX if there were none.
 */
size_t perf_ring_drain(struct perf_ring *ring, struct buffer *records);
