/*
 * Carries out a plan between ticks: attaches the costly hooks for a burst in each cycle, and runs
 * the sweeps. It has a thread of its own, so that neither waits for a table to be built.
 *
 * A cycle is divided into equal slots, and the burst takes one of them. The slot moves on by the
 * golden ratio, with some jitter, so work that repeats with the cycle is seen at all its phases.
 * Sweeps are jittered too.
 */
#pragma once

#include <pthread.h>

#include "collect/governor/hooks.h"
#include "collect/governor/meter.h"
#include "collect/governor/plan.h"

#define SHORTEST_CYCLE_NS (250 * NS_PER_MS)

/* The collector that takes task samples. */
struct sweeper {
	void (*sweep)(void *context); /* NULL if there is none */
	void *context;
};

/* What has happened since the last tick. */
struct burst_tally {
	struct exposure exposures[HOOK_GROUPS];
	uint64_t sweeps, sweeps_cpu_ns;
};

struct bursts {
	/* The thread holds it except while it sleeps. It guards all that the thread uses. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	pthread_t thread;
	bool has_thread, is_ending;

	struct hooks hooks;
	struct cost_meter meter;
	int meters_fd; /* borrowed; -1 until a collector has made the map */
	struct sweeper sweeper;
	struct plan plan;
	uint64_t cycle_ns;

	/* The times are 0 for none. */
	double phase;
	unsigned short random_state[3];
	uint64_t cycle_start_ns, slot_start_ns, slot_end_ns;
	bool is_attached;
	uint64_t spent_at_attaching_ns;
	uint64_t swept_ns, sweep_due_ns;
	struct burst_tally tally;
};

void bursts_init(struct bursts *bursts);
/* Ends the thread. */
void bursts_stop(struct bursts *bursts);
/* Starts the thread, unless it runs. Returns false if it cannot. */
bool bursts_start_thread(struct bursts *bursts);

/* The caller of the rest holds the lock. */

void bursts_read_meters(struct bursts *bursts);
/* Before a tick that has had no burst, runs a short one, unless ticks come too often for that. */
void bursts_make_up(struct bursts *bursts);
/* Ends any burst, since none may span a tick, and takes the tally. */
struct burst_tally bursts_begin_tick(struct bursts *bursts, uint64_t now);
/* Attaches the groups that the plan wants on all the time, and goes by it from now on. */
void bursts_adopt(struct bursts *bursts, const struct plan *plan);
/* Detaches the groups that are to run in bursts, and schedules those from the tick's time. */
void bursts_end_tick(struct bursts *bursts, uint64_t tick_ns);
