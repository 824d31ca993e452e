/*
 * What task_sample.bpf.h shares with user space. A task sample is one reading of the scheduler's
 * own counters for a thread, with the wait that the thread is in. A sweep takes one of every
 * target.
 */
#pragma once

#include "scheduler.h"

/* A wait that a sweep finds to be this old is followed singly, and is given a stack. */
#define OLD_WAIT_NS 100000000

/* The scheduler's sums for a thread, since its birth. */
struct task_counters {
	uint64_t running_ns, queued_ns;
	uint64_t voluntary, involuntary; /* switches */
	uint64_t interrupted_ns;	 /* this one is pxtop's own estimate */
};

/* One CPU's clock, and how much of it the scheduler has left out of running times. */
struct cpu_clocks {
	uint64_t clock_ns;
	uint64_t uncounted_ns, stolen_ns; /* the second is a part of the first */
};

enum sample_role {
	SAMPLE_ROUTINE,
	SAMPLE_AT_TICK,
	SAMPLE_FIRST, /* at a tick: the hooks have accounted for the thread until now */
	SAMPLE_LAST,  /* at a tick: they will from now on */
	SAMPLE_AT_EXIT,
	SAMPLE_AT_FREEING, /* of a process, some time after its exit */
};

struct task_sample {
	uint8_t kind;
	uint8_t role;
	bool is_outside;   /* the CPU and cgroup filters */
	bool is_displaced; /* it left its CPU as the sweep took that, and so is no fair sample */
	uint32_t first_tid;
	uint64_t born_ns, followed_ns;
	uint64_t time_ns;
	uint64_t seen_ns;    /* by the sweep before; or 0 */
	uint64_t arrived_ns; /* on a CPU, the last time */
	struct task_counters counters;
	struct cpu_clocks clocks;
	uint32_t cpu;

	/* Of its wait, unless `open` is 0. */
	uint32_t hint;
	uint64_t open;
	uint64_t woken_ns; /* 0 while it is blocked */
	uint32_t site;
	struct futex_wait futex;

	struct task_identity task;
};

#define SITE_SLOTS 1024

SHARED_INLINE uint32_t site_slot(uint32_t site)
{
	return (site >> 16) % SITE_SLOTS;
}

/* User space sets these before a sweep. */
struct sweep_control {
	uint64_t began_ns, previous_ns; /* of this sweep and the one before */
	uint64_t clock_offset_ns;	/* from the run queues' clock to ours */
	int64_t granted_stacks; /* for old waits and new call sites; the sweep counts it down */

	/* These two are indexed by is_varied, which says whether stacks differ at a site. */
	uint64_t young_waits[2]; /* seen so far */
	uint32_t stack_odds[2];	 /* of 2^32, that a young wait gets a stack */
	bool is_varied[SITE_SLOTS];

	uint32_t role;
	bool finds_clock_offset;
	bool has_lacked_room; /* in the ring, since user space last cleared this */
};
