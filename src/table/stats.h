/* The statistics of a set of waits or runs. All zeroes is empty. */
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

struct own_stats_type {
	size_t size;
	void (*merge)(void *own, const void *other);
};

struct stats {
	uint64_t count;
	uint64_t carried; /* waits that an earlier window has counted */
	uint64_t open;
	uint64_t total_ns;
	uint64_t runnable_ns; /* the part of the total that was spent on a run queue */
	struct extremes seen;
	/* From the kernel's counters: true of the lock or thread, but of no particular stack. */
	struct extremes counted;
	struct histogram histogram;
	uint64_t sites; /* where its threads wait, as a Bloom filter; 0 if the source cannot tell */
	uint64_t sequence; /* of two stats of one history, the higher has the later news */
	bool sampled;	   /* some of the time was shared out by samples */
	bool summed;	   /* some of it came as a sum, of nobody knows how many waits */

	/* What only one view counts, with its type in entries/. NULL for nothing. */
	const struct own_stats_type *own_type;
	void *own;
};

void extremes_merge(struct extremes *extremes, const struct extremes *other);
/* Adds a wait's length to the extremes and the histogram, but not to the count or total. */
void stats_observe(struct stats *stats, uint64_t start_ns, uint64_t duration_ns,
		   bool began_before_tracing, double weight);
/* The view's own part, which is made of zeroes if it was missing. */
void *stats_obtain_own(struct stats *stats, const struct own_stats_type *type);
void stats_merge(struct stats *stats, const struct stats *other);
/* Makes the extremes fit the count and the total, where those are estimated or clipped. */
void stats_reconcile(struct stats *stats);
uint64_t stats_average_ns(const struct stats *stats);
uint64_t stats_percentile_ns(const struct stats *stats, double fraction);
/* With what it points to. */
size_t stats_bytes(const struct stats *stats);
void stats_free(struct stats *stats);
