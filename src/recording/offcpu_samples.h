/*
 * Writes off-CPU time as `perf record --off-cpu` does, so that perf can read it. A wait that
 * reaches the threshold is a direct sample. The rest are summed by thread and stack, and the sums
 * are written last. A wait is in one or the other, never in both.
 */
#pragma once

#include "recording/own_event.h"
#include "table/history.h"

struct offcpu_samples {
	struct buffer *out;
	struct own_event event;
	uint64_t threshold_ns;
	struct map sums;
	uint64_t summed_directs;
	bool has_spill; /* a temporary file of sums, which have made way for others */
	int spill_fd;
	uint64_t spill_size, spill_copied;
};

/* The tick must be resolved. `open_waits` are those that have yet to be added. */
void offcpu_samples_add_tick(struct offcpu_samples *samples, const struct tick *tick,
			     const struct map *open_waits);
/* Takes a wait that no tick holds, once it is known to have ended or the run has. */
void offcpu_samples_add_open_wait(struct offcpu_samples *samples, const struct open_wait *open_wait,
				  uint64_t until_ns);
/* Writes some of the sums, which must follow all other samples. Returns false if none is left. */
bool offcpu_samples_write_sums(struct offcpu_samples *samples);
void offcpu_samples_clear(struct offcpu_samples *samples);
