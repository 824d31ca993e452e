/* Times under one name, in each interval of both sides, and whether the two differ. */
#pragma once

#include "base/units.h"
#include "table/history.h"

#define INTERVAL_LIMIT_OF_SIDE 10

enum side {
	BEFORE,
	AFTER,
	SIDES,
};

typedef VECTOR(struct window) window_list;

/* All zeroes is no time. */
struct series {
	uint64_t total_ns[SIDES][INTERVAL_LIMIT_OF_SIDE];
};

/* How the times of both sides are taken. */
struct basis {
	const window_list *intervals[SIDES];
	bool is_per_run; /* or else they are in each second */
};

/* Its times are on some basis. */
struct difference {
	uint64_t ns[SIDES];
	uint64_t noise_ns;
};

/* A change of less than this part of the larger time is noise too, whatever the intervals say. */
struct difference series_compare(const struct series *series, const struct basis *basis,
				 double least_share);

static inline bool difference_is_rise(const struct difference *difference)
{
	return difference->ns[AFTER] > difference->ns[BEFORE];
}

static inline uint64_t difference_size_ns(const struct difference *difference)
{
	return MAX(difference->ns[BEFORE], difference->ns[AFTER]) -
	       MIN(difference->ns[BEFORE], difference->ns[AFTER]);
}

static inline bool difference_is_change(const struct difference *difference)
{
	return difference_size_ns(difference) > difference->noise_ns;
}

/* "+1.20 ms" */
struct short_text difference_format(const struct difference *difference);
