/* The figures of a set of waits or runs. All zeroes is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "table/histogram.h"

/* The shortest and longest of some durations. */
struct extremes {
	uint64_t min_ns; /* 0 while there is none */
	uint64_t max_ns;
	uint64_t max_start_ns;
	bool max_began_before_tracing; /* it began before pxtop, so it is at least that long */
};

struct stats {
	uint64_t count;
	uint64_t carried; /* waits that an earlier window has counted */
	uint64_t open;
	uint64_t total_ns;
	uint64_t runnable_ns; /* the part after the wake-up; of time on the CPU, the stolen part */
	struct extremes seen;
	/* From the kernel's counters: true of the lock or thread, but of no particular stack. */
	struct extremes counted;
	struct histogram histogram;
	uint64_t sites; /* where its threads wait, as a Bloom filter; 0 if the source cannot tell */
	uint64_t sequence; /* of two stats of one history, the higher has the later news */
	bool sampled;	   /* some of the time was shared out by samples */
	bool summed;	   /* some of it came as a sum, of nobody knows how many waits */
	bool lacks_self;   /* the self time of some runs is unknown, and is left out */

	/* kwork's. Time on the CPU has the first too. */
	uint64_t self_ns;
	uint64_t handled;
	uint64_t delay_count;
	uint64_t delay_total_ns;
	uint64_t delay_max_ns;
	uint64_t delay_max_start_ns;

	uint64_t *memory; /* c2c's, by enum memory_counter; NULL for none */
};

/* A thread's time on the CPU, and the parts of it that interrupts and a hypervisor took. */
struct run_times {
	uint64_t on_cpu_ns, interrupted_ns, stolen_ns;
};

void extremes_merge(struct extremes *extremes, const struct extremes *other);
/* Adds a wait's length to the extremes and the histogram, but not to the count or total. */
void stats_observe(struct stats *stats, uint64_t start_ns, uint64_t duration_ns,
		   bool began_before_tracing, double weight);
void stats_add_delay(struct stats *stats, uint64_t start_ns, uint64_t delay_ns);
/* Parts that come to more than the whole are cut, the stolen one first. */
void stats_add_run(struct stats *stats, struct run_times run);
struct run_times stats_run(const struct stats *stats);
void stats_merge(struct stats *stats, const struct stats *other);
/* Makes the extremes fit the count and the total, where those are estimated or clipped. */
void stats_reconcile(struct stats *stats);
uint64_t stats_average_ns(const struct stats *stats);
uint64_t stats_percentile_ns(const struct stats *stats, double fraction);
/* With what it points to. */
size_t stats_bytes(const struct stats *stats);
void stats_free(struct stats *stats);
