/* Passes to the lock view the waits for futexes that the scheduler collector sees. */
#pragma once

#include "bpf/scheduler.h"
#include "collect/context.h"
#include "table/aggregator.h"

/*
 * A lock names its holder by a number that only the census can turn into a task, so these wait for
 * it.
 */
struct futex_event {
	enum record_kind kind;
	struct wait wait;
	uint32_t namespace, holder;
};

/*
 * All zeroes, with `host` set, is ready for use.
 * Nothing is kept while the host has no lock view.
 */
struct futexes {
	struct context *ctx;
	VECTOR(struct futex_event) events;
	/* From a pid namespace and a tid in it to a struct culprit, of this tick and of the last.
	 */
	struct map tasks, earlier_tasks;
};

void futexes_see_task(struct futexes *futexes, const struct task_identity *task);
/* Whether the words beside the futex name a thread that could hold it. */
bool futexes_know_holder(const struct futexes *futexes, const struct task_identity *waiter,
			 const struct futex_wait *futex);
/* `wait` is as offcpu has it, but for its culprit, which is the owner if that is known. */
void futexes_add_wait(struct futexes *futexes, enum record_kind kind, const struct wait *wait,
		      const struct task_identity *task, const struct futex_wait *futex);
void futexes_add_counter(struct futexes *futexes, const struct futex_counter *counter);
/*
 * Gives each wait that has no owner the holder that its lock
 * names, and notes those still awaited.
 */
void futexes_find_holders(struct futexes *futexes, uint32_t holders[HOLDER_SLOTS]);
/* The lock view's tick must have its end, and still be open. */
void futexes_end_tick(struct futexes *futexes, uint64_t threshold_ns);
void futexes_clear(struct futexes *futexes);
