/*
 * The entries of the cpu view, which the wall view reads too.
 *
 * With BPF, an entry is one thread's exact running time, and has no stack. The timer's samples go
 * beside the entries, and the estimator divides each thread's time among them. A perf event has no
 * exact times, so there each sample is an entry itself. Either way, a count is a number of samples.
 *
 * The `own` of a sample says what other threads waited for meanwhile: see enum awaited. A direct
 * event says the same of all its thread's samples in its interval.
 */
#pragma once

#include "table/aggregator.h"

enum cpu_kind {
	CPU_RUNNING,
	CPU_IDLE,	/* a sample of the idle task, which only perf's files have */
	CPU_INTERRUPTS, /* of no thread: its count is how often pxtop's timers fired */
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

void cpu_add_interrupts(struct aggregator *aggregator, uint64_t count);
uint64_t cpu_count_interrupts(const struct history *history, struct window window);

/* With fewer threads running together than this, their work is mostly serial. */
#define SERIAL_PARALLELISM 1.5

/* How many threads ran together, on average over the elapsed time in which any did. */
double cpu_mean_parallelism(const struct history *history, struct window window);

/* The part of the elapsed time that this running time accounts for. */
static inline uint64_t cpu_latency_ns(const struct key *key, uint64_t running_ns, double mean)
{
	return (uint64_t)((double)running_ns / (key->parallelism ? key->parallelism : mean));
}
