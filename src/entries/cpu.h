/*
 * The entries of the cpu view, which the wall view reads too.
 *
 * With BPF, an entry is one thread's exact running time, and has no stack. The timer's samples go
 * beside the entries, and the estimator divides each thread's time among them. A perf event has no
 * exact times, so there each sample is an entry itself. Either way, a count is a number of samples.
 *
 * The hint of a sample is how many of the target's threads were running, and its `own` says what
 * other threads waited for meanwhile: see enum awaited.
 */
#pragma once

#include "table/aggregator.h"

enum cpu_kind {
	CPU_RUNNING,
	CPU_IDLE, /* a sample of the idle task, which only perf's files have */
};

extern const struct entry_type cpu_entries;

struct cause cpu_cause(const struct key *key);

/* Adds to the thread's exact time. */
void cpu_add_time(struct aggregator *aggregator, const struct key *thread, uint64_t running_ns);
/* Adds a sample that represents this much of its thread's exact time. */
void cpu_add_sample(struct aggregator *aggregator, const struct key *key, uint64_t time_ns,
		    uint64_t weight_ns);
/* The same where no exact time is known, so that the weight stands in for it. */
void cpu_add_unscaled_sample(struct aggregator *aggregator, const struct key *key, uint64_t time_ns,
			     uint64_t weight_ns);

/* Whether any time in the window is of that kind. */
bool cpu_has_unscaled_samples(const struct history *history, struct window window);

/* The part of the elapsed time that this running time accounts for. */
static inline uint64_t cpu_latency_ns(const struct key *key, uint64_t running_ns)
{
	return running_ns / MAX(key->hint, 1);
}
