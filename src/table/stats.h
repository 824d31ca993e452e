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

/* Describes a view's own statistics. */
struct own_stats_type {
	size_t size;
	void (*merge)(void *own, const void *other);
	void (*scale)(void *own, double factor); /* NULL if it is never counted in bursts */
};

static inline uint64_t scaled(uint64_t value, double factor)
{
	return (uint64_t)((double)value * factor + 0.5);
}

/* The nearest factor that keeps the count whole, so that a mean does not change. */
static inline double whole_factor(uint64_t count, double factor)
{
	return count ? (double)scaled(count, factor) / (double)count : factor;
}

struct stats {
	uint64_t count;	       /* waits that began in the window */
	uint64_t carried_over; /* waits carried over from an earlier window, which counted them */
	uint64_t open;	       /* waits that had not ended when the window did */
	uint64_t total_ns;
	uint64_t runnable_ns; /* the part of the total that was spent on a run queue */
	struct extremes seen; /* of the waits that were reported singly */
	/* From the kernel's counters: true of the lock or thread, but of no particular stack. */
	struct extremes counted;
	struct histogram histogram;
	/*
	 * The call sites at which its threads wait, as a Bloom filter; 0 if the source cannot tell.
	 * A call site is a system call's address and stack depth: see bpf/call_site.bpf.h.
	 */
	uint64_t sites;
	uint64_t sequence; /* rises with each report to an aggregator, so the higher is the newer */
	bool sampled;	   /* some of its time was divided by the estimator */
	bool summed;	   /* some of its time came as a sum of an unknown number of waits */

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
/* Makes what was counted for a part of the time an estimate for all of it. */
void stats_scale(struct stats *stats, double factor);
/* Makes the extremes fit the count and the total, where those are estimated or clipped. */
void stats_reconcile(struct stats *stats);
uint64_t stats_average_ns(const struct stats *stats);
/* The waits that lasted for some time or more, or are still open. */
struct long_waits {
	double count, total_ns;
};

void stats_add_long_waits(const struct stats *stats, uint64_t least_ns, struct long_waits *sum);
/* From the histogram, kept within what the exact total and the extremes allow. */
uint64_t stats_percentile_ns(const struct stats *stats, double fraction);
/* Its memory, with what it points to. */
size_t stats_bytes(const struct stats *stats);
void stats_free(struct stats *stats);
