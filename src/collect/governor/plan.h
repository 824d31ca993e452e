/*
 * Decides, from what pxtop has just spent, how it is to keep within its budget. It reads no clock
 * and touches no hook.
 *
 * There are four things to cut, and each has its share of the budget: the time for which
 * the costly groups of hooks are attached, and the rates of sweeps, stacks and ticks.
 *
 * Costs are in CPUs: 0.01 is a hundredth of one.
 */
#pragma once

#include <stdbool.h>

#include "base/units.h"
#include "bpf/hook_groups.h"

/* With no more threads than this, sweeps find every wait of PROMISED_WAIT_NS. */
#define PROMISED_THREADS 1000
#define PROMISED_WAIT_NS (200 * NS_PER_MS)
/* In longer ticks the counter tables could overflow, and stacks outlive their processes. */
#define USUAL_TICK_NS NS_PER_SECOND

/* Over the time since the last plan. */
struct spending {
	uint64_t length_ns;
	double threads;		      /* pxtop's own, with their sweeps and attachments */
	double hooks[HOOK_GROUPS];    /* each while it was attached */
	double toggling[HOOK_GROUPS]; /* what each would take to attach in every cycle */
	double sweeps;		      /* the part of `threads` that was in those between ticks */
	uint64_t sweep_ns;	      /* what one takes, or 0 if no collector sweeps */
	double stacks_per_second;
	uint32_t target_threads;
	bool can_sweep; /* or no collector needs sweeps */
};

struct plan {
	uint32_t bursting_groups; /* a bit for each; 0 for full tracing */
	uint32_t slots;		  /* a cycle has so many, and a burst takes one of them */
	double hooks_in_bursts;	  /* the most that those groups may cost, over a cycle */
	uint64_t sweep_period_ns; /* 0 if there is a sweep only at each tick */
	double stacks_per_second; /* 0 for no limit */
	uint64_t tick_ns;	  /* that the loop should leave between ticks, if it may choose */
};

#define FULL_TRACING ((struct plan){ .tick_ns = USUAL_TICK_NS })

/* The plan under a budget, before anything has been spent. */
struct plan plan_first(double budget);
struct plan plan_next(const struct plan *last, const struct spending *spent, double budget);
/* For `left_ns` before the budget holds, it only slows the ticks of a very large target. */
struct plan plan_in_grace(const struct plan *last, const struct spending *spent, double budget,
			  uint64_t left_ns);
/* Whether the hooks cost too much for full tracing. */
bool plan_is_overrun(double hooks, double budget);
