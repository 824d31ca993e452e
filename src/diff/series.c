/* Tells a change from noise, by the method of batch means. */
#include "diff/series.h"

#include <math.h>

/*
 * How many standard errors are noise, by the fewer of the two sides' intervals. These are near
 * Student's t at 99.5%, since many series are tested at once.
 */
static const double errors_of_noise[INTERVAL_LIMIT_OF_SIDE + 1] = { 0, 6,   6,	 5,   4.5, 4,
								    4, 3.5, 3.5, 3.5, 3.5 };

struct estimate {
	double mean, variance; /* the second is that of the mean */
};

static struct estimate estimate_of(const uint64_t *total_ns, const window_list *intervals)
{
	double count = (double)intervals->count, length_ns = 0, sum_ns = 0, squares = 0;

	for (size_t i = 0; i < intervals->count; i++) {
		length_ns += (double)window_length_ns(intervals->items[i]);
		sum_ns += (double)total_ns[i];
	}

	double mean = sum_ns / MAX(length_ns, 1);

	/* An interval counts by its length. */
	for (size_t i = 0; i < intervals->count; i++) {
		double own_ns = MAX((double)window_length_ns(intervals->items[i]), 1);

		squares += pow((double)total_ns[i] / own_ns - mean, 2) * own_ns / MAX(length_ns, 1);
	}
	return (struct estimate){ .mean = mean, .variance = count > 1 ? squares / (count - 1) : 0 };
}

static uint64_t in_each_second_ns(double share)
{
	return (uint64_t)MIN(share * NS_PER_SECOND, (double)INT64_MAX / 2);
}

struct difference series_compare(const struct series *series, const window_list *intervals[SIDES],
				 double least_share)
{
	struct estimate before = estimate_of(series->total_ns[BEFORE], intervals[BEFORE]);
	struct estimate after = estimate_of(series->total_ns[AFTER], intervals[AFTER]);
	size_t fewest = MIN(intervals[BEFORE]->count, intervals[AFTER]->count);
	double noise = errors_of_noise[fewest] * sqrt(before.variance + after.variance);

	/* So few intervals may agree by chance. */
	if (fewest < 3)
		least_share = MIN(least_share * 2, 0.75);
	return (struct difference){
		.ns = { in_each_second_ns(before.mean), in_each_second_ns(after.mean) },
		.noise_ns =
			in_each_second_ns(MAX(noise, least_share * MAX(before.mean, after.mean)))
	};
}

struct short_text difference_format(const struct difference *difference)
{
	return short_text_printf("%c%s", difference_is_rise(difference) ? '+' : '-',
				 format_duration(difference_size_ns(difference)).text);
}
