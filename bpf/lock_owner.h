/*
 * Attributes a wait for a lock to an owner: the thread that held the lock for most of that wait.
 *
 * The thread that wakes a waiter has just released the lock, but it may have held it only for a
 * moment, having itself queued behind a long holder. So each waiter keeps the holder that it waited
 * longest for, and passes that on to whoever it wakes from the same lock.
 *
 * No acquisition is traced. A hold is taken to run from the holder's own wake-up, or else from the
 * start of the wait, until it wakes the waiter.
 */
#pragma once

#include "wait_record.h"

struct interval {
	uint64_t start_ns, end_ns;
};

/* The owner to whom a task's latest wait for a lock is attributed. */
struct attribution {
	uint64_t lock; /* its address, or a futex's identity; 0 for none */
	uint64_t woken_ns;
	struct interval held; /* by the owner, within the wait */
	uint64_t hold_ns; /* of the thread that woke it, if that got the lock by a hand-off; or 0 */
	struct culprit_record owner;
	uint32_t value;	 /* that the task expected in the futex word */
	uint32_t site;	 /* of the futex call */
	bool is_of_lock; /* by the wait's end, the futex was known to be a lock */
	bool is_queued;	 /* the futex is the waiter's own, and so names no lock */
};

/* One of a task's last waits, which may explain why it held a lock for long. */
struct past_wait {
	struct interval time;
	uint64_t lock;
	uint8_t state, hint;
	bool has_stack;
	bool may_be_in_queue; /* of a queued lock */
	bool is_for_gil;      /* such waits are many, so each gives way to the next */
};

/* The last two, and a long one before those: a call to a server often ends with short waits. */
#define PAST_WAITS 3
#define LONG_PAST_WAIT_NS 1000000
#define DISPLACING_WAIT_NS 10000000
#define DISPLACING_DIVISOR 64

/*
 * A lock's latest release that woke a waiter. The lock was free at that time, so the next task to
 * release it took it later. A wait that this next task had begun earlier was no part of its hold.
 */
struct last_release {
	uint64_t lock, task;
	uint64_t time_ns; /* of its first wake-up: that waiter may hold the lock from then on */
	uint64_t free_ns; /* time_ns of the release before; or 0 */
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

SHARED_INLINE void attribution_begin(struct attribution *attribution, uint64_t lock)
{
	attribution->lock = lock;
	attribution->woken_ns = attribution->held.start_ns = attribution->held.end_ns = 0;
	attribution->hold_ns = 0;
	attribution->owner.context = CONTEXT_UNKNOWN;
	attribution->is_of_lock = attribution->is_queued = false;
}

/*
 * Each waiter on a queued lock has a futex of its own, so any two of those may be one lock. But the
 * releaser may as well have waited for a future while it held the lock, and whoever completed that
 * held nothing. So its wait must be known to be for a lock, or be at the waiter's own site.
 */
SHARED_INLINE bool is_same_lock(const struct attribution *waiter,
				const struct attribution *releaser)
{
	return waiter->lock == releaser->lock ||
	       (waiter->is_queued && releaser->is_queued &&
		(releaser->is_of_lock || releaser->site == waiter->site));
}

/* Moves the waits back, so that the first can be overwritten. */
SHARED_INLINE void age_past_waits(struct past_wait *past)
{
	uint64_t older_ns = length_ns(past[1].time);

	if (past[0].is_for_gil)
		return;
	if (older_ns >= LONG_PAST_WAIT_NS &&
	    (older_ns >= DISPLACING_WAIT_NS ||
	     older_ns >= length_ns(past[2].time) / DISPLACING_DIVISOR))
		past[2] = past[1];
	past[1] = past[0];
}

SHARED_INLINE bool has_blocked_since(const struct past_wait *past, uint64_t time_ns)
{
	for (int i = 0; i < PAST_WAITS; i++) {
		if (past[i].state != STATE_PREEMPTED && past[i].time.start_ns > time_ns)
			return true;
	}
	return false;
}

/*
 * Records a release, and returns when the lock was last seen free before it, or 0. Several wake-ups
 * by a task that has not blocked in between are one release.
 */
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
 * If the owner was off the CPU for over an eighth of its last hold, the stack of that wait says
 * more than the stack of the release, and takes its place. `releaser` and `past` are the owner's
 * own attribution and last waits. `free_ns` is when the lock was last seen free.
 */
SHARED_INLINE void explain_hold(struct attribution *attribution, const struct attribution *releaser,
				const struct past_wait *past, uint64_t free_ns)
{
	struct interval hold = overlap(attribution->held, (struct interval){ free_ns, UINT64_MAX });
	uint64_t releasers_lock =
		is_same_lock(attribution, releaser) ? releaser->lock : attribution->lock;
	uint64_t longest_ns = length_ns(hold) / 8;
	bool lacks_stack = false;

	for (int i = 0; i < PAST_WAITS; i++) {
		uint64_t inside_ns = length_ns(overlap(past[i].time, hold));

		if (inside_ns <= longest_ns || past[i].lock == releasers_lock ||
		    past[i].time.start_ns < free_ns)
			continue;
		/* It may be how the owner got this lock, so a later wait is the better guess. */
		if (attribution->is_queued && past[i].may_be_in_queue && attribution->owner.waited)
			continue;
		if (!past[i].has_stack) {
			lacks_stack = true;
			continue;
		}
		longest_ns = inside_ns;
		attribution->owner.stack_id = past[i].time.start_ns;
		attribution->owner.waited = 1 + past[i].state;
		attribution->owner.hint = past[i].hint;
		attribution->owner.awaited = past[i].lock;
	}
	if (lacks_stack && !attribution->owner.waited)
		attribution->owner.doubts |= DOUBT_NO_STACK;
}

/*
 * Updates a wait's attribution for the release that wakes it. `releaser` is the releasing task's
 * own attribution, or NULL if it is not a target. Returns whether that task is now the owner.
 */
SHARED_INLINE bool attribute_release(struct attribution *attribution, struct interval wait,
				     const struct culprit_record *releaser_record,
				     const struct attribution *releaser)
{
	struct interval held = wait;

	attribution->woken_ns = wait.end_ns;
	/* The releaser got the lock during this wait, so its own owner held it until then. */
	if (releaser && is_same_lock(attribution, releaser) && releaser->woken_ns > wait.start_ns) {
		struct interval earlier = overlap(releaser->held, wait);

		held.start_ns = releaser->woken_ns;
		attribution->hold_ns = length_ns(held);
		if (length_ns(earlier) > length_ns(attribution->held)) {
			attribution->held = earlier;
			attribution->owner = releaser->owner;
		}
	}
	if (length_ns(held) < length_ns(attribution->held))
		return false;
	attribution->held = held;
	attribution->owner = *releaser_record;
	return true;
}
