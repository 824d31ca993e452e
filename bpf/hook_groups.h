/*
 * Hooks are metered, attached and detached in groups, since an entry is of no use without its exit.
 * src/collect/governor/ decides which groups run only in bursts.
 */
#pragma once

#include <stdint.h>

#define VECTOR_GROUPS 11

enum hook_group {
	HOOKS_OF_SWITCHES, /* with wake-ups and the resume hook */
	HOOKS_OF_FILE_LOCKS,
	HOOKS_OF_SOCKETS,
	HOOKS_OF_CONTENTION,
	HOOKS_OF_IRQS,
	HOOKS_OF_SOFTIRQS,
	HOOKS_OF_WORK,
	HOOKS_OF_VECTORS, /* the first of them: there is one for each enum kwork_vector */
	/* These stay attached. */
	HOOKS_OF_LIFETIMES = HOOKS_OF_VECTORS + VECTOR_GROUPS, /* forks and exits */
	HOOKS_OF_TIMERS,
	HOOK_GROUPS,
};

#define PAUSABLE_GROUPS HOOKS_OF_LIFETIMES

/* One CPU's runs of a group's programs. A few of them are timed. */
struct hook_meter {
	uint64_t runs;
	uint64_t began_ns; /* of a timed run that is in progress; or 0 */
	uint64_t timed_runs, timed_ns;
};

struct hook_meters {
	struct hook_meter of[HOOK_GROUPS];
};

/* Written by user space while the programs run. All zeroes is full tracing. */
struct burst_control {
	/* Set while some groups run in bursts. Threads' totals then come from task samples. */
	uint32_t is_in_bursts;
	/* For how many runs one stands, beside itself. */
	uint32_t unseen_runs[PAUSABLE_GROUPS];
	/* What a group noted before this time is stale. It is UINT64_MAX while that is detached. */
	uint64_t attached_ns[PAUSABLE_GROUPS];
};
