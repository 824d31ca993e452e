/*
 * How long a cycle of a recorded CPU took, which no perf.data file says. A thread that keeps its
 * CPU has a sample after each period, so the gaps between those show it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CYCLE_RATE_STEPS 200 /* of 50 MHz */

/* All zeroes has seen no sample. */
struct cycle_rate {
	uint32_t last_tid;
	uint64_t last_ns;
	uint16_t gaps, gaps_by_rate[CYCLE_RATE_STEPS];
};

bool cycle_rate_wants_samples(const struct cycle_rate *rate);
/* They must come in the order of the file. */
void cycle_rate_add(struct cycle_rate *rate, uint32_t tid, uint64_t time_ns, uint64_t cycles);
/* 0 if no gap has shown it. */
double cycle_rate_ns_per_cycle(const struct cycle_rate *rate);
