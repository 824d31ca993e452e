/*
 * The time of day. A *wall time* is in nanoseconds since 1970, and 0 if it is not known. It is
 * read and written in the local time zone.
 */
#pragma once

#include "base/units.h"

#define NS_PER_MINUTE (60 * NS_PER_SECOND)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)

struct wall_range {
	uint64_t since_ns, until_ns;
};

/* One moment, on the clock of some events and on the wall clock. */
struct clock_anchor {
	uint64_t time_ns, wall_ns;
};

/* Now, with now_ns() as the other clock. */
struct clock_anchor clock_anchor_now(void);

static inline uint64_t clock_anchor_wall_ns(struct clock_anchor anchor, uint64_t time_ns)
{
	return anchor.wall_ns + (time_ns - anchor.time_ns);
}

/* By how much the wall clock was set, or the machine slept, between the two; 0 if hardly at all. */
int64_t clock_step_ns(struct clock_anchor before, struct clock_anchor after);

struct tm local_time(uint64_t wall_ns);
/* With strftime()'s format. */
struct short_text format_wall_time(uint64_t wall_ns, const char *format);
/* "14:12:52" if that is today, and otherwise "2026-12-29 14:12:52". */
struct short_text format_time_of_day(uint64_t wall_ns);
/* "2026-12-29T14:12:52.310+01:00" */
struct short_text format_rfc3339(uint64_t wall_ns);
/* As format_duration(), but from two minutes on, "5 min 20 s" or "6 d 23 h". */
struct short_text format_period(uint64_t ns);

/* A length such as "90s", "10 min", "1h30m" or "7d". It fits in 63 bits. */
bool parse_period(const char *text, uint64_t *ns);
