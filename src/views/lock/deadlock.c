/*
 * Finds deadlocks. The waits were not all read at one moment, but each was open from before the
 * tick until it was read, and an owner that is itself blocked cannot have let go in between.
 */
#include "views/lock/deadlock.h"

#include "entries/lock.h"

struct waiter {
	struct open_wait *open_wait;
	uint64_t walk; /* the number of the walk that first reached it; 0 for none */
};

static struct waiter *owner_of(const struct map *waiters, const struct waiter *waiter)
{
	return map_find(waiters, &waiter->open_wait->key.culprit.tid, sizeof(uint32_t));
}

static bool is_blocked_at(const struct open_wait *open_wait, uint64_t tick_ns)
{
	return !open_wait->end_ns && !open_wait->woken_ns && open_wait->start_ns < tick_ns &&
	       open_wait->confirmed_ns >= tick_ns;
}

/* Goes round until every member has the lowest tid, which takes at most two laps. */
static void mark_cycle(const struct map *waiters, struct waiter *waiter)
{
	uint32_t lowest_tid = UINT32_MAX;

	while (waiter && waiter->open_wait->cycle != lowest_tid) {
		lowest_tid = MIN(lowest_tid, waiter->open_wait->key.tid);
		waiter->open_wait->cycle = lowest_tid;
		waiter = owner_of(waiters, waiter);
	}
}

void history_mark_deadlocks(struct history *locks, uint64_t tick_ns)
{
	struct map waiters = { 0 }; /* by tid */
	uint64_t walk = 0;

	map_for_each(struct open_wait, open_wait, &locks->open_waits) {
		if (!is_blocked_at(open_wait, tick_ns) || !open_wait->key.culprit.tid ||
		    open_wait->key.kind == LOCK_FILE)
			continue;

		struct waiter *waiter = map_obtain(&waiters, &open_wait->key.tid, sizeof(uint32_t),
						   sizeof(*waiter), NULL);

		waiter->open_wait = open_wait;
	}
	/* Each waiter has one owner, so a walk that meets its own trail has found a cycle. */
	map_for_each(struct waiter, first, &waiters) {
		struct waiter *waiter = first;

		walk++;
		while (waiter && !waiter->walk) {
			waiter->walk = walk;
			waiter = owner_of(&waiters, waiter);
		}
		if (waiter && waiter->walk == walk)
			mark_cycle(&waiters, waiter);
	}
	map_clear(&waiters);
}
