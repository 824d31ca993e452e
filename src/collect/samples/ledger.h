/*
 * Accounts for one thread's time from its task samples.
 *
 * The scheduler's counters give the time that it ran and the time that it was queued, and the rest
 * of the time between two samples was blocked. So those three totals are exact. A wait that a sweep
 * found is *followed* until a later sample shows that it has ended. If it was long, it is taken out
 * of the totals and reported singly. All the other waits stay in the *pool*, for shares.h to
 * divide.
 *
 * A sum can fall below zero, since a sample's counters are not read at one instant. It then stays
 * in the pool, and later time makes up for it.
 */
#pragma once

#include "bpf/task_sample.h"
#include "entries/offcpu.h"

struct wait_pool {
	int64_t blocked_ns, queued_ns;
	int64_t voluntary, involuntary; /* waits */
};

/* All zeroes while there is none. */
struct followed_wait {
	uint64_t start_ns;
	uint64_t woken_ns; /* 0 until that is known, like the next */
	uint64_t end_ns;
	uint64_t seen_ns; /* when it was last known to be open */
	bool is_preempted;
};

/* What the scheduler leaves out of the time that tasks run on a CPU, for each ns that it counts. */
struct clock_losses {
	double uncounted, stolen;
};

struct ledger {
	struct task_counters counters;
	uint64_t settled_ns; /* until when those account for its time */
	struct followed_wait followed;
	uint64_t mean_blocked_ns; /* of its voluntary waits that no sweep saw */
	struct wait_pool pool;
	struct run_times run; /* it has not been taken yet, like the pool */
};

/* Begins the accounts at this sample, with its wait. */
void ledger_begin_at(struct ledger *ledger, const struct task_sample *sample);
/* The same at a thread's birth, from which it is queued for its first run. */
void ledger_begin_at_birth(struct ledger *ledger, uint64_t born_ns);

static inline bool ledger_follows(const struct ledger *ledger, const struct task_sample *sample)
{
	return sample->open && open_start_ns(sample->open) == ledger->followed.start_ns;
}

/*
 * Adds the time up to the sample, or up to the start of its wait, which is followed from then on.
 * Returns the wait that was followed before, with its end. That wait is in the pool.
 */
struct followed_wait ledger_settle(struct ledger *ledger, const struct task_sample *sample,
				   struct clock_losses losses);
void ledger_take_wait(struct ledger *ledger, const struct followed_wait *wait);
/* Takes as much of the pool, and of the running time, as is above zero. */
struct wait_pool ledger_take_pool(struct ledger *ledger);
struct run_times ledger_take_run(struct ledger *ledger);
