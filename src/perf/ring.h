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

/*
 * Either the thread or the CPU may be -1, for all. `pages` is a power of two. Sets errno, which is
 * EAGAIN if the pages would pass the limit on locked memory.
 */
bool perf_ring_open(struct perf_ring *ring, const struct perf_event_attr *attributes, int tid,
		    int cpu, size_t pages);
void perf_ring_close(struct perf_ring *ring);
/* Whether its CPU has been offline since. The kernel does not revive the events when it returns. */
bool perf_ring_is_dead(const struct perf_ring *ring, uint32_t cpu);

/* Moves the records that are there now to the end of the buffer. Returns how much room was left. */
size_t perf_ring_drain(struct perf_ring *ring, struct buffer *records);
