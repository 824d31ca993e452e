/* Who waits for whom: each thread's lock and its owner, and the cycles among them. */
#pragma once

#include "table/history.h"

/*
 * A thread's wait that was in a deadlock or is still open, or else the lock that it waited for
 * longest.
 */
struct link {
	struct key wait; /* borrowed from the history; its culprit is the owner */
	uint64_t total_ns, owner_ns;
	bool is_open;
	uint32_t cycle; /* the lowest tid of the deadlock that it is part of, or 0 */
};

/* It must be freed before the history changes. */
struct chains {
	struct map links; /* by tid */
	struct map pairs; /* by tid and lock */
};

/* The observer sees each wait after lock_interpret(). */
void chains_build(struct chains *chains, const struct history *locks, struct window window,
		  struct entry_observer observer);
void chains_free(struct chains *chains);
/* NULL if the thread waited for no lock. */
const struct link *chains_find(const struct chains *chains, uint32_t tid);
/* The wait that kept an owner from releasing its lock, if that was for another lock; or NULL. */
const struct link *chains_follow(const struct chains *chains, const struct link *link);
