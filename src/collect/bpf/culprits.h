/*
 * Turns the records of wakers and owners into culprits. A culprit's stack is not in the wait's
 * record. It was sent earlier through the scheduler's ring, as a RECORD_WAKER or with the owner's
 * own wait, and is kept here for a few seconds under its thread and id.
 */
#pragma once

#include "table/history.h"

struct collector;

/* All zeroes is empty. */
struct recent_stacks {
	struct map stacks;
	struct collector *sender; /* whose ring may hold more of them; or NULL */
	uint64_t drained_ns;
};

/* Takes its own reference to the stack, which may be NULL. */
void recent_stacks_add(struct recent_stacks *recent, uint32_t tid, uint64_t id,
		       struct stack *stack);
/* Forgets those that are too old to be asked for. */
void recent_stacks_sweep(struct recent_stacks *recent, uint64_t now);
void recent_stacks_clear(struct recent_stacks *recent);

/*
 * The culprit's stack is borrowed until the next call of any of these functions. For a record from
 * another collector's ring, `sent_by_ns` is a time by which the stack had been sent, so that the
 * sender's ring can be drained for it. It is 0 for a record from the sender's own ring.
 */
struct culprit culprit_of_record(struct recent_stacks *recent, const struct culprit_record *record,
				 uint64_t sent_by_ns);

/* Gives the owner of each lock that is still awaited the stack in which it is blocked, if it is. */
void culprits_find_blocked_owners(struct history *locks, const struct history *waits);
/*
 * Between bursts no hook sees a release. So each wait for a lock that has ended since that time
 * gives its owner the stack of an own wait that covers most of it, if there is one.
 */
void culprits_explain_ended_holds(struct history *locks, const struct history *waits,
				  uint64_t since_ns);
