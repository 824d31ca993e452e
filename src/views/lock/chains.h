/*
 * Who waits for whom. A *link* joins a thread to the owner of a lock that it waited for. If that
 * owner was itself waiting for a lock, its link is the next in a *chain*. A chain that returns to
 * its start is a deadlock.
 */
#pragma once

#include "report/runners.h"

/* One thread's waits for one lock. */
struct link {
	struct key wait; /* borrowed from the history; its culprit is the owner */
	uint64_t total_ns;
	uint64_t owner_ns; /* the part of the total that is blamed on that owner */
	bool is_open;	   /* the thread is still waiting */
	uint32_t cycle;	   /* the lowest tid of the deadlock that it is part of, or 0 */
};

/* It must be freed before the history changes. */
struct chains {
	/*
	 * Each thread's main link: the one in a deadlock, or else the one that is still open, or
	 * else the one with the most time.
	 */
	struct map by_thread;
	struct map by_thread_and_lock; /* every link */
	struct runners runners;	       /* where the owners ran */
};

/* The observer sees each wait after lock_interpret(). */
void chains_build(struct chains *chains, const struct dataset *dataset, struct window window,
		  struct entry_observer observer);
void chains_free(struct chains *chains);
/* The thread's main link; NULL if it waited for no lock. */
const struct link *chains_find(const struct chains *chains, uint32_t tid);
/* The wait that kept an owner from releasing its lock, if that was for another lock; or NULL. */
const struct link *chains_follow(const struct chains *chains, const struct link *link);
