/*
 * How fast the kernel lets an event sample.
 *
 * It refuses a frequency above the sysctl kernel.perf_event_max_sample_rate, which it lowers by
 * itself where samples are slow. It also stops an event until the next tick once that has had a
 * tick's share of the rate. The time until then is in no sample, so these rates keep below that.
 */
#pragma once

#include <stdint.h>

/* 0 if the limit is unknown. */
uint64_t shortest_sample_period_ns(void);
/* `wanted_hz`, or the highest frequency under it that is allowed. */
uint64_t allowed_sample_frequency(uint64_t wanted_hz);

/*
 * The shortest period of at least `least_ns` that keeps off the beat of the tick and of
 * programs' timers, whose periods are most often whole milliseconds.
 */
uint64_t off_beat_period_ns(uint64_t least_ns);
