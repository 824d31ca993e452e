/* Turns the records of wakers and owners into culprits, with the stacks that were sent apart. */
#pragma once

#include "table/history.h"

struct collector;

/* All zeroes is empty. */
struct recent_stacks {
	struct map stacks;
	struct collector *sender; /* whose ring may hold more of them; or NULL */
	uint64_t drained_ns;
};

/* Takes its own reference. */
void recent_stacks_add(struct recent_stacks *recent, uint32_t tid, uint64_t id,
		       struct stack *stack);
/* Forgets those that are too old to be asked for. */
void recent_stacks_sweep(struct recent_stacks *recent, uint64_t now);
void recent_stacks_clear(struct recent_stacks *recent);

/*
 * Its stack is borrowed until the next call of any of these. The stack was in the sender's ring by
 * `sent_by_ns`, which is 0 for a record from that same ring.
 */
struct culprit culprit_of_record(struct recent_stacks *recent, const struct culprit_record *record,
				 uint64_t sent_by_ns);

/* Gives the owner of each lock that is still awaited the stack in which it is blocked, if it is. */
void culprits_find_blocked_owners(struct history *locks, const struct history *waits);
