/* The times that --since, --until and diff take. */
#pragma once

#include "base/error.h"
#include "base/wall_clock.h"

/* A time as a person has typed it. All zeroes is none. */
struct typed_time {
	enum {
		TIME_NOT_GIVEN,
		TIME_ABSOLUTE, /* `ns` is a wall time */
		TIME_OF_DAY,   /* `ns` is what the clock shows, on a day that is yet to be chosen */
	} kind;
	uint64_t ns;
};

/* "14:05", "2026-12-29 14:05:30", RFC 3339, "-10m", "10m ago", "now" or "yesterday 14:05". */
bool parse_typed_time(const char *text, struct typed_time *time, struct error *error);

struct time_range {
	struct typed_time since, until;
};

static inline bool time_range_is_given(struct time_range range)
{
	return range.since.kind != TIME_NOT_GIVEN || range.until.kind != TIME_NOT_GIVEN;
}

/*
 * Chooses the days for data that lie within `extent`: the latest on which the range meets them.
 * An end that was not given is 0 or UINT64_MAX. Fails, naming `path`, if the range misses them.
 */
bool time_range_resolve(struct time_range range, struct wall_range extent, const char *path,
			struct wall_range *resolved, struct error *error);
