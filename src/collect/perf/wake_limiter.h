/*
 * Stands between a descriptor and an event loop, and bounds how often the one wakes the other.
 *
 * It is a token bucket. The reader charges each wake-up some time. After a burst, the descriptor is
 * not watched until that time has passed, so rare events are never delayed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/units.h"

#define WAKE_BURST_NS (200 * NS_PER_MS)

struct wake_limiter {
	int fd; /* for the loop: readable when `source` is, or when a pause ends */
	int source, timer_fd;
	uint64_t charged_until_ns;
	bool is_paused;
};

/* It borrows `source`. Sets errno. Free it whatever this returns. */
bool wake_limiter_init(struct wake_limiter *limiter, int source);
void wake_limiter_free(struct wake_limiter *limiter);

/* Call it before each read of the source. It ends a pause that is over. */
void wake_limiter_update(struct wake_limiter *limiter, uint64_t now);
/* Call it after a read. It may begin a pause of at most `cost_ns`. Reads in a pause are free. */
void wake_limiter_charge(struct wake_limiter *limiter, uint64_t cost_ns, uint64_t now);
