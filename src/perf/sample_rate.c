/* How fast the kernel lets an event sample. */
#include "perf/sample_rate.h"

#include <stdlib.h>
#include <time.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"

/* Ticks and samples both come a little late at times. This part of a tick is left for that. */
#define SLACK_DIVISOR 20

/* 0 if it is unknown. */
static uint64_t limit_hz(void)
{
	scoped_buffer struct buffer text = { 0 };

	read_file(&text, "/proc/sys/kernel/perf_event_max_sample_rate");
	return strtoull(buffer_text(&text), NULL, 10);
}

uint64_t shortest_sample_period_ns(void)
{
	uint64_t limit = limit_hz();
	struct timespec resolution;

	/* The coarse clock advances by ticks. */
	if (!limit || clock_getres(CLOCK_MONOTONIC_COARSE, &resolution))
		return 0;

	uint64_t tick_ns = (uint64_t)resolution.tv_nsec, slack_ns = tick_ns / SLACK_DIVISOR;
	uint64_t ticks_hz = (NS_PER_SECOND + tick_ns / 2) / tick_ns;
	uint64_t share = (limit + ticks_hz - 1) / ticks_hz;

	/* The sample that completes the share is the one that stops the event. */
	if (share > 1)
		return (tick_ns + slack_ns) / (share - 1);
	/* Every sample stops it. Little is lost if each comes just before a tick. */
	return (ticks_hz / limit + 1) * tick_ns - slack_ns;
}

uint64_t allowed_sample_frequency(uint64_t wanted_hz)
{
	uint64_t period_ns = shortest_sample_period_ns();

	return period_ns ? MIN(wanted_hz, MAX(NS_PER_SECOND / period_ns, 1)) : wanted_hz;
}

/*
 * The period is some milliseconds and a golden section of one more, the shorter or the longer. Of
 * all fractions, those spread successive samples most evenly over work that repeats each
 * millisecond.
 */
uint64_t off_beat_period_ns(uint64_t least_ns)
{
	const uint64_t shorter_ns = 381966, longer_ns = NS_PER_MS - shorter_ns;
	uint64_t rest_ns = least_ns % NS_PER_MS, whole_ns = least_ns - rest_ns;

	if (rest_ns <= shorter_ns)
		return whole_ns + shorter_ns;
	return whole_ns + (rest_ns <= longer_ns ? longer_ns : NS_PER_MS + shorter_ns);
}
