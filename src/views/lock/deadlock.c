/*
 * Finds deadlocks. The waits were not all read at one moment, but each was open from before the
 * tick until it was read, and an owner that is itself blocked cannot have let go in between.
 */
#include "views/lock/deadlock.h"

struct waiter {
	struct open_wait *open_wait;
	uint64_t walk; /* that first reached it */
};

static struct waiter *owner_of(const struct map *waiters, const struct waiter *waiter)
{
	return map_find(waiters, &waiter->open_wait->key.culprit.tid, sizeof(uint32_t));
}

void history_mark_deadlocks(struct history *locks, uint64_t tick_ns)
{
	struct map waiters = { 0 };
	uint64_t walk = 0;

	map_for_each(struct open_wait, open_wait, &locks->open_waits) {
		if (!open_wait->end_ns && !open_wait->woken_ns && open_wait->start_ns < tick_ns &&
		    open_wait->confirmed_ns >= tick_ns && open_wait->key.culprit.tid)
			((struct waiter *)map_obtain(&waiters, &open_wait->key.tid,
						     sizeof(uint32_t), sizeof(struct waiter), NULL))
				->open_wait = open_wait;
	}
	map_for_each(struct waiter, first, &waiters) {
		struct waiter *waiter = first;
		uint32_t lowest = UINT32_MAX;

		for (walk++; waiter && !waiter->walk; waiter = owner_of(&waiters, waiter))
			waiter->walk = walk;
		if (!waiter || waiter->walk != walk)
			continue;
		for (; waiter && waiter->open_wait->cycle != lowest;
		     waiter = owner_of(&waiters, waiter))
			waiter->open_wait->cycle = lowest = MIN(lowest, waiter->open_wait->key.tid);
	}
	map_clear(&waiters);
}
