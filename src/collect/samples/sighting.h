/* A sighting is a wait that a sweep found a thread in. It is a sample of that thread's time. */
#pragma once

#include "bpf/task_sample.h"
#include "table/aggregator.h"

/* Where a thread waits, as far as can be told without its stack. Compared as bytes. */
struct wait_place {
	uint32_t state, hint;
	uint32_t site, futex_site;
	uint64_t futex_identity, futex_address;
};

/* Who ended a wait, and who held its lock. Only a burst sees either. */
struct wait_ending {
	struct culprit waker, owner;
	bool timed_out;
	uint64_t length_ns; /* of the wait */
};

/* Whoever stores one holds its stacks and its object. */
struct sighting {
	struct wait_place place;
	struct stack *stack; /* NULL if it has none of its own, like the next */
	struct wait_object *object;
	struct wait_ending ending;
	uint32_t holder;     /* that the lock's own words named */
	uint32_t holder_tid; /* the same in pxtop's namespace, if it is a live thread */

	/* It merges so many that were alike. These are the times and waits that they stand for. */
	uint32_t merged;
	double blocked_ns, queued_ns, waits;
	uint64_t longest_ns; /* of those that are in the pool */
};

static inline struct futex_wait sighting_futex(const struct sighting *sighting)
{
	return (struct futex_wait){ .identity = sighting->place.futex_identity,
				    .address = sighting->place.futex_address,
				    .site = sighting->place.futex_site,
				    .holder = sighting->holder };
}

static inline void wait_ending_assign(struct wait_ending *ending, const struct wait_ending *other)
{
	stack_hold(other->waker.stack);
	stack_hold(other->owner.stack);
	stack_release(ending->waker.stack);
	stack_release(ending->owner.stack);
	*ending = *other;
}

static inline void sighting_hold(const struct sighting *sighting)
{
	stack_hold(sighting->stack);
	wait_object_hold(sighting->object);
	stack_hold(sighting->ending.waker.stack);
	stack_hold(sighting->ending.owner.stack);
}

static inline void sighting_release(struct sighting *sighting)
{
	stack_release(sighting->stack);
	wait_object_release(sighting->object);
	wait_ending_assign(&sighting->ending, &(struct wait_ending){ 0 });
	*sighting = (struct sighting){ 0 };
}
