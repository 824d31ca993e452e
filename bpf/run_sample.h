/* What run_sample.bpf.h shares with user space. */
#pragma once

#include "budget.h"

/*
 * The sampler's half of the budget of stacks: 477 a second, whatever the number of CPUs. While the
 * waits leave their half unused, a discount doubles that.
 */
#define RUN_RATE ((struct token_rate){ .period_shift = 21, .burst = 4096 })

struct run_budget {
	uint64_t paid_until_ns;
	bool has_lacked_room; /* in the ring, since user space last cleared this */
	/* User space writes these two. */
	bool has_discount;
	bool samples_only_owners; /* of locks that another task has waited for */
} CACHE_ALIGNED;

/* A part of each CPU's state. */
struct run_sampling {
	uint64_t task;	  /* of the last sample */
	uint64_t time_ns; /* of that sample, until it has been blamed for a lock */
	bool has_woken;	  /* it has been blamed for a wait that was for no lock */
	bool runs_target;
	uint64_t fires, hits; /* of the timer: all, and those that found a target running */
	uint64_t dropped;     /* samples that the ring had no room for */

	/* User space writes these. The kernel's own copy of the period misses its changes. */
	uint64_t period_ns;
	uint64_t busy_at_hits; /* so many show that the timer is too slow */
};

/* Says that a thread's samples since this time were taken while another thread waited for it. */
struct blame_record {
	uint8_t kind;
	uint32_t pid, tid;
	uint64_t since_ns;
	uint64_t lock; /* that the thread has now released; 0 if it only woke the other */
};
