/* Tells a change from noise, by the method of batch means. */
#include "diff/series.h"

#include <math.h>

/*
 * How many standard errors are noise, by the fewer of the two sides' intervals. These are near
 * Student's t at 99.5%, since many series are tested at once.
 */
static const double t_critical[INTERVAL_LIMIT_OF_SIDE + 1] = { 0, 6,   6,   5,	 4.5, 4,
							       4, 3.5, 3.5, 3.5, 3.5 };

#define LEAST_BURSTS 3
#define BURST_FACTOR 4
#define LEAST_RATE_OF_BURST 0.05

struct estimate {
	double mean_ns, variance; /* the second is that of the mean */
};

static double rate_of(const uint64_t *total_ns, const window_list *intervals, size_t index)
{
	return (double)total_ns[index] / MAX((double)window_length_ns(intervals->items[index]), 1);
}

static struct estimate estimate_of(const uint64_t *total_ns, const window_list *intervals,
				   bool is_per_run)
{
	double count = (double)intervals->count, length_ns = 0, sum_ns = 0, spread = 0, steps = 0;

	for (size_t i = 0; i < intervals->count; i++) {
		length_ns += (double)window_length_ns(intervals->items[i]);
		sum_ns += (double)total_ns[i];
	}
	length_ns = MAX(length_ns, 1);
	for (size_t i = 0; i < intervals->count; i++) {
		double rate = rate_of(total_ns, intervals, i);

		/* An interval counts by its length. */
		spread += pow(rate - sum_ns / length_ns, 2) *
			  (double)window_length_ns(intervals->items[i]) / length_ns;
		if (i)
			steps += pow(rate - rate_of(total_ns, intervals, i - 1), 2) / (2 * count);
	}

	/* A whole run has phases. Its noise is the steps from one interval to the next. */
	double variance = count > 1 ? (is_per_run ? steps : spread) / (count - 1) : 0;
	double unit_ns = is_per_run ? length_ns : NS_PER_SECOND;

	return (struct estimate){ .mean_ns = sum_ns / length_ns * unit_ns,
				  .variance = variance * unit_ns * unit_ns };
}

static uint64_t bounded_ns(double ns)
{
	return (uint64_t)MIN(ns, (double)INT64_MAX / 2);
}

/*
 * Whether several of a side's intervals are far above all of the other's. It then has bursts that
 * the other lacks, and their spread is the change, and not noise.
 */
static bool has_own_bursts(const struct series *series, const struct basis *basis, enum side side)
{
	enum side other = side == BEFORE ? AFTER : BEFORE;
	double highest = 0;
	size_t bursts = 0;

	for (size_t i = 0; i < basis->intervals[other]->count; i++)
		highest =
			MAX(highest, rate_of(series->total_ns[other], basis->intervals[other], i));
	for (size_t i = 0; i < basis->intervals[side]->count; i++)
		bursts += rate_of(series->total_ns[side], basis->intervals[side], i) >
			  MAX(highest * BURST_FACTOR, LEAST_RATE_OF_BURST);
	return bursts >= LEAST_BURSTS;
}

struct difference series_compare(const struct series *series, const struct basis *basis,
				 double least_share)
{
	const window_list *const *intervals = basis->intervals;
	struct estimate before =
		estimate_of(series->total_ns[BEFORE], intervals[BEFORE], basis->is_per_run);
	struct estimate after =
		estimate_of(series->total_ns[AFTER], intervals[AFTER], basis->is_per_run);
	size_t fewest = MIN(intervals[BEFORE]->count, intervals[AFTER]->count);

	if (has_own_bursts(series, basis, BEFORE))
		before.variance = after.variance;
	if (has_own_bursts(series, basis, AFTER))
		after.variance = before.variance;

	double noise = t_critical[fewest] * sqrt(before.variance + after.variance);

	/* So few intervals may agree by chance. */
	if (fewest < 3)
		least_share = MIN(least_share * 2, 0.75);
	return (struct difference){
		.ns = { bounded_ns(before.mean_ns), bounded_ns(after.mean_ns) },
		.noise_ns = bounded_ns(MAX(noise, least_share * MAX(before.mean_ns, after.mean_ns)))
	};
}

struct short_text difference_format(const struct difference *difference)
{
	return short_text_printf("%c%s", difference_is_rise(difference) ? '+' : '-',
				 format_duration(difference_size_ns(difference)).text);
}
