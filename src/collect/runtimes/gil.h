/*
 * A wait for the GIL times out every 5 ms, so its waker says little. But each sample of a Python
 * thread has the address of its own state, and of the state that holds the GIL. This learns from
 * the first which thread each state is, and so can name the second.
 */
#pragma once

#include "bpf/runtime.h"
#include "bpf/scheduler.h"
#include "table/aggregator.h"

/* All zeroes is empty. */
struct gil_holders {
	struct map by_state;
};

/* Learns from any sample of a Python thread. `is_blocked` is false if the thread could have run. */
void gil_holders_see(struct gil_holders *holders, const struct runtime_sample *sample,
		     const struct wait *wait, bool is_blocked);
bool gil_is_awaited(const struct runtime_sample *sample, uint64_t futex_address,
		    enum site_kind site);
/* The holder in such a wait, which borrows its stack; or all zeroes. */
struct culprit gil_holders_find(const struct gil_holders *holders,
				const struct runtime_sample *sample, const struct wait *wait);
void gil_holders_sweep(struct gil_holders *holders, uint64_t now_ns);
void gil_holders_clear(struct gil_holders *holders);
