/*
 * This directory keeps pxtop within a share of the machine. Hooks that stay attached cannot do that
 * on a busy one, however little they do. So there are two ways to capture:
 *
 *   full tracing   Every hook is attached all the time, and they account for every wait.
 *   in bursts      The costly groups of hooks (hooks.h) are attached for a small part of each cycle
 *                  (bursts.h). Threads' totals come from sweeps of task samples, which need no hook
 *                  (collect/samples/). The bursts add wakers and owners, and their counts of
 *                  interrupts and kernel locks are scaled up to the whole time.
 *
 * At each tick the governor reads what has been spent (meter.h), and makes a plan for the next
 * (plan.h). The way of capture changes only then, so a tick is all of one kind.
 */
#pragma once

#include "collect/governor/bursts.h"
#include "collect/options.h"

/* How the tick that is ending was captured. It is for the collectors, while they read that tick. */
struct coverage {
	uint32_t bursting_groups; /* 0 for full tracing */
	uint64_t untraced_ns;
	struct exposure exposures[HOOK_GROUPS];
	uint64_t represented_ns; /* by those: the tick, and any before it that had no burst */
};

/* The counters as the last plan was made, and the bursts and sweeps since then. */
struct measure {
	uint64_t start_ns, own_cpu_ns, stacks, spent_ns[HOOK_GROUPS];
	struct burst_tally tally;
};

struct governor {
	struct overhead_options options;
	struct bursts bursts;
	uint64_t start_ns; /* 0 until capture begins */
	struct coverage coverage;

	/* The collectors keep these up to date. */
	uint64_t stacks;	 /* taken so far */
	uint32_t target_threads; /* 0 if they are not counted */
	bool cannot_sweep;

	uint64_t tick_ns;  /* when the last one ended */
	uint64_t spent_ns; /* by then, in threads and hooks */
	uint64_t checked_ns;
	struct cost_meter checked;    /* as it was then, or at the tick if that was later */
	double overruns[HOOK_GROUPS]; /* what a check that called for a tick found each to cost */
	struct measure measure;
	uint64_t unscaled_ns; /* of the last ticks, if they had no burst */
	struct spending spending;
};

void governor_init(struct governor *governor, const struct overhead_options *options);
/* Call it before any collector is destroyed. */
void governor_stop(struct governor *governor);
void governor_free(struct governor *governor);

/* Call it as capture begins, and again when a view joins. The hooks must all be attached. */
void governor_begin(struct governor *governor, uint64_t start_ns);
/* Has the next tick return to full tracing. Returns false if that is the way already. */
bool governor_ask_for_full_tracing(struct governor *governor);

/*
 * During a long tick it checks each second what the hooks that stay attached cost. These give the
 * time of the next check, or 0, and make it. That returns true if a tick is due at once.
 */
uint64_t governor_check_due_ns(const struct governor *governor);
bool governor_check(struct governor *governor);

/*
 * A tick calls these three in turn. From the first to the last no burst or sweep runs, and from the
 * second on governor_plan() is that of the next tick.
 */
void governor_pause(struct governor *governor);
void governor_begin_tick(struct governor *governor, uint64_t end_ns);
void governor_end_tick(struct governor *governor);

static inline const struct plan *governor_plan(const struct governor *governor)
{
	return &governor->bursts.plan;
}

/* Whether a group's counts in the tick that is ending must be scaled. */
static inline bool governor_scales(const struct governor *governor, enum hook_group group)
{
	return governor->coverage.bursting_groups >> group & 1;
}

/* The factor from what such a group has counted, of events of that length, to the whole time. */
double governor_scale(const struct governor *governor, enum hook_group group, uint64_t length_ns);
