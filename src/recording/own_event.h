/* An event whose samples pxtop writes itself, from named stacks, for perf to read. */
#pragma once

#include "recording/embedded_symbols.h"
#include "table/history.h"

#define OWN_SAMPLE_TYPE                                                                            \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |           \
	 PERF_SAMPLE_CGROUP)

struct own_event {
	const struct perf_event *event; /* NULL if the recording has none such */
	struct embedded_symbols *embedded;
	uint64_t written;
};

struct own_sample {
	const struct stack *stack; /* may be NULL */
	const char *cgroup;
	uint32_t pid, tid, cpu;
	uint64_t time_ns, period_ns;
	bool is_placed_in_program; /* its IP is the innermost user frame's, if it has one */
};

void own_event_write(struct own_event *event, struct buffer *out, const struct own_sample *sample);
/*
 * Writes a resolved tick of timer samples. Those of one thread and stack are one sample, whose
 * period is the sum of theirs.
 */
void own_event_write_timer_samples(struct own_event *event, struct buffer *out,
				   const struct tick *tick);
