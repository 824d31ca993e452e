/*
 * Decides who is to blame for a wait for a lock.
 *
 * The thread that wakes a waiter has just released the lock, but it may have held it only for a
 * moment, having itself queued behind a long holder. So each waiter keeps the holder that it waited
 * longest for, and passes that on to whoever it wakes from the same lock.
 */
#pragma once

#include "wait_record.h"

struct interval {
	uint64_t start_ns, end_ns;
};

/* Of a task's latest wait for a lock. */
struct blame {
	uint64_t lock; /* its address, or a futex's identity; 0 for none */
	uint64_t woken_ns;
	struct interval held; /* by the owner, within the wait */
	struct culprit_record owner;
	uint32_t value;	 /* that it waited on, in a futex */
	bool is_of_lock; /* by its end, that futex was known to be one */
	bool is_queued;	 /* the futex is the waiter's own, and does not tell which lock it wants */
};

/* One of a task's last waits, which may explain why it held a lock for long. */
struct past_wait {
	struct interval time;
	uint64_t lock;
	uint8_t state, hint;
	bool has_stack;
};

#define PAST_WAITS 2

/*
 * A lock's latest release that woke a waiter. The lock was free then, so whoever releases it next
 * took it later, and a wait that this task had begun before was no part of its hold.
 */
struct last_release {
	uint64_t lock, task;
	uint64_t time_ns; /* of its first wake-up, since that reader may have begun its hold */
	uint64_t free_ns; /* the same of the release before; or 0 */
} CACHE_ALIGNED;

SHARED_INLINE struct interval overlap(struct interval a, struct interval b)
{
	return (struct interval){ .start_ns = a.start_ns > b.start_ns ? a.start_ns : b.start_ns,
				  .end_ns = a.end_ns < b.end_ns ? a.end_ns : b.end_ns };
}

SHARED_INLINE uint64_t length_ns(struct interval interval)
{
	return interval.end_ns > interval.start_ns ? interval.end_ns - interval.start_ns : 0;
}

SHARED_INLINE void blame_begin(struct blame *blame, uint64_t lock)
{
	blame->lock = lock;
	blame->woken_ns = blame->held.start_ns = blame->held.end_ns = 0;
	blame->owner.context = CONTEXT_UNKNOWN;
	blame->is_of_lock = blame->is_queued = false;
}

/* Each waiter knows a queued lock by a futex of its own. */
SHARED_INLINE bool is_same_lock(const struct blame *a, const struct blame *b)
{
	return a->lock == b->lock || (a->is_queued && b->is_queued);
}

SHARED_INLINE bool has_blocked_since(const struct past_wait *past, uint64_t time_ns)
{
	for (int i = 0; i < PAST_WAITS; i++) {
		if (past[i].state != STATE_PREEMPTED && past[i].time.start_ns > time_ns)
			return true;
	}
	return false;
}

/* Returns when the lock was last seen free before this release, which may wake many; or 0. */
SHARED_INLINE uint64_t note_release(struct last_release *last, uint64_t lock, uint64_t task,
				    const struct past_wait *past, uint64_t now)
{
	bool is_known = last->lock == lock;

	if (is_known && last->task == task && !has_blocked_since(past, last->time_ns))
		return last->free_ns;

	uint64_t free_ns = is_known ? last->time_ns : 0;

	last->lock = lock;
	last->task = task;
	last->time_ns = now;
	last->free_ns = free_ns;
	return free_ns;
}

/*
 * If the owner was off the CPU for an eighth of its last hold, that wait says more than the
 * release. `own` is the owner's own blame, and `free_ns` is when the lock was last seen free.
 */
SHARED_INLINE void explain_hold(struct blame *blame, const struct blame *own,
				const struct past_wait *past, uint64_t free_ns)
{
	struct interval hold = overlap(blame->held, (struct interval){ free_ns, UINT64_MAX });
	uint64_t own_lock = is_same_lock(blame, own) ? own->lock : blame->lock;
	uint64_t longest_ns = length_ns(hold) / 8;
	bool lacks_stack = false;

	for (int i = 0; i < PAST_WAITS; i++) {
		uint64_t inside_ns = length_ns(overlap(past[i].time, hold));

		if (inside_ns <= longest_ns || past[i].lock == own_lock ||
		    past[i].time.start_ns < free_ns)
			continue;
		if (!past[i].has_stack) {
			lacks_stack = true;
			continue;
		}
		longest_ns = inside_ns;
		blame->owner.stack_id = past[i].time.start_ns;
		blame->owner.waited = 1 + past[i].state;
		blame->owner.hint = past[i].hint;
		blame->owner.awaited = past[i].lock;
	}
	if (lacks_stack && !blame->owner.waited)
		blame->owner.doubts |= DOUBT_OF_PLACE;
}

/*
 * `own` is the releaser's, or NULL if it is outside the target. Returns whether the releaser is the
 * one to blame.
 */
SHARED_INLINE bool blame_release(struct blame *blame, struct interval wait,
				 const struct culprit_record *releaser, const struct blame *own)
{
	struct interval held = wait;

	blame->woken_ns = wait.end_ns;
	if (own && is_same_lock(blame, own) && own->woken_ns > wait.start_ns) {
		struct interval earlier = overlap(own->held, wait);

		held.start_ns = own->woken_ns;
		if (length_ns(earlier) > length_ns(blame->held)) {
			blame->held = earlier;
			blame->owner = own->owner;
		}
	}
	if (length_ns(held) < length_ns(blame->held))
		return false;
	blame->held = held;
	blame->owner = *releaser;
	return true;
}
