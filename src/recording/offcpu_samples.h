/*
 * Writes off-CPU time as `perf record --off-cpu` does, so that perf can read it. A wait that
 * reaches the threshold is a direct sample. The rest are summed by thread and stack, and the sums
 * are written last. A wait is in one or the other, never in both.
 */
#pragma once

#include "recording/embedded_symbols.h"
#include "table/history.h"

#define OFF_CPU_SAMPLE_TYPE                                                                        \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |           \
	 PERF_SAMPLE_CGROUP)

struct offcpu_samples {
	struct buffer *out;
	const struct perf_event *event;
	struct embedded_symbols *embedded;
	uint64_t threshold_ns;
	struct map sums;
	uint64_t written;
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
