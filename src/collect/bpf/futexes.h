/*
 * Passes the futex waits that the scheduler collector sees to the lock view's aggregator,
 * ctx->locks. (views/lock/view.c follows them on from there.) They come from scheduler.c in two
 * forms:
 *
 *   - A counter slot has the waits of one thread on one futex that were not sent as records.
 *     futexes_add_counter() adds it to the aggregator at once.
 *   - A single wait, ended or open, is queued by futexes_add_wait().
 *
 * Single waits are queued because of their owners. If no waker showed the owner, the lock's own
 * words may name its holder, but by a tid in the waiter's pid namespace. Only the task iterator's
 * records, given to futexes_add_task(), turn that into a task. So at the end of each tick
 * futexes_find_holders() fills in the owners, and futexes_end_tick() feeds the waits to the
 * aggregator.
 */
#pragma once

#include "bpf/scheduler.h"
#include "collect/context.h"
#include "table/aggregator.h"

/* A queued wait. It holds references to its key's stacks. */
struct futex_event {
	enum record_kind kind;
	struct wait wait;
	uint32_t namespace, holder;    /* the waiter's pid namespace, and a tid in it or 0 */
	struct counted_waits estimate; /* in place of the wait, if it has any count or time */
	uint32_t waiter_tid;	       /* in that namespace */
};

/* All zeroes, with `ctx` set, is ready for use. Nothing is kept while ctx->locks is NULL. */
struct futexes {
	struct context *ctx;
	VECTOR(struct futex_event) events;
	/* From a pid namespace and a tid in it to a struct culprit: this tick's and the last's. */
	struct map tasks, earlier_tasks;
};

/* Remembers a task, which a lock may name as its holder. */
void futexes_add_task(struct futexes *futexes, const struct task_identity *task);
/* The thread that the words beside the futex name, if it could hold that; or 0. */
uint32_t futexes_known_holder(const struct futexes *futexes, const struct task_identity *waiter,
			      const struct futex_wait *futex);
/*
 * Queues a copy of the wait, if it is on a futex that the lock view counts. `wait` is the offcpu
 * view's, except that its culprit is the owner, if that is known.
 */
void futexes_add_wait(struct futexes *futexes, enum record_kind kind, const struct wait *wait,
		      const struct task_identity *task, const struct futex_wait *futex);
/* The same for a share of the waits that task samples did not follow. */
void futexes_add_estimate(struct futexes *futexes, const struct key *key,
			  const struct counted_waits *waits, const struct task_identity *task,
			  const struct futex_wait *futex);
/* Notes for how long a lock was held between two hand-offs. 0 is unknown. */
void futexes_add_hold(struct futexes *futexes, uint64_t identity, uint64_t hold_ns);
void futexes_add_counter(struct futexes *futexes, const struct futex_counter *counter);
/*
 * Gives each queued wait that has no owner the holder that its lock names. The holders of locks
 * that are still awaited go into `holders`, so that the programs time their waits too.
 */
void futexes_find_holders(struct futexes *futexes, uint32_t holders[HOLDER_SLOTS]);
/*
 * Feeds the queued waits to the lock view, whose tick must have its end and not yet be closed.
 * Those that reach the threshold are direct events.
 */
void futexes_end_tick(struct futexes *futexes, uint64_t threshold_ns);
void futexes_clear(struct futexes *futexes);
