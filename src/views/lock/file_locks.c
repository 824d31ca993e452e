/* Turns the offcpu view's keys into the lock view's. */
#include "views/lock/file_locks.h"

#include "base/text.h"
#include "entries/facts.h"
#include "entries/lock.h"

static bool awaits_file_lock(const struct key *wait)
{
	return wait->object && wait->object->type != OBJECT_SEMAPHORE &&
	       wait->object->use == USE_LOCK && wait->kind == STATE_SLEEPING;
}

/* The holder that a search found in this tick, if any. */
static struct culprit find_holder(const struct map *facts, const struct key *wait)
{
	struct culprit holder = { 0 };

	map_for_each(const struct fact_sums, sums, facts) {
		const struct fact *fact = fact_of(sums);

		if (fact->kind != FACT_PEER || fact->subject.pid != wait->pid ||
		    fact->object != wait->object || !fact->other.process[0])
			continue;
		holder.context = CONTEXT_TASK;
		holder.pid = holder.tid = fact->other.pid;
		copy_name(holder.name, fact->other.process, COMM_SIZE);
	}
	return holder;
}

/* Whoever ended the wait had held the lock. */
static struct key lock_key_for(const struct key *wait, struct name_pool *names)
{
	struct key key = *wait;

	key.kind = LOCK_FILE;
	key.hint = HINT_NONE;
	key.own = 0;
	key.name = name_intern(names, wait->object->name);
	key.address = wait_object_identity(wait->object) >> 1 | 1;
	if (key.culprit.context != CONTEXT_TASK)
		key.culprit = (struct culprit){ 0 };
	return key;
}

static void copy_sample(struct aggregator *locks, const struct key *key, const struct stats *sample)
{
	struct stats others = *sample;
	struct long_waits all = { 0 };

	stats_add_long_waits(sample, 0, &all);
	others.count = (uint64_t)(all.count + 0.5);
	others.sampled = true;
	aggregator_add_stats(locks, key, &others);
}

static void copy_open_waits(struct aggregator *locks, const struct aggregator *waits,
			    struct name_pool *names)
{
	map_for_each(const struct open_wait, wait, &waits->history.open_waits) {
		if (!awaits_file_lock(&wait->key))
			continue;

		const struct open_wait_key *identity = map_key(wait);
		const struct open_wait *known =
			map_find(&locks->history.open_waits, identity, sizeof(*identity));
		struct open_wait copy = *wait;

		/* It ended in an earlier tick, and was copied then. */
		if (wait->end_ns && wait->end_ns < waits->tick.start_ns &&
		    (!known || known->end_ns))
			continue;
		copy.key = lock_key_for(&wait->key, names);
		if (!copy.key.culprit.context)
			copy.key.culprit = find_holder(&waits->tick.facts, &wait->key);
		aggregator_put_open_wait(locks, identity->waiter, &copy);
	}
}

void file_locks_copy(struct aggregator *locks, const struct aggregator *waits,
		     struct name_pool *names)
{
	struct key key;

	map_for_each(const struct stats, entry, &waits->tick.entries) {
		if (!awaits_file_lock(map_key(entry)))
			continue;
		key = lock_key_for(map_key(entry), names);
		aggregator_add_stats(locks, &key, entry);
	}
	map_for_each(const struct stats, sample, &waits->tick.samples) {
		if (!awaits_file_lock(map_key(sample)))
			continue;
		key = lock_key_for(map_key(sample), names);
		copy_sample(locks, &key, sample);
	}
	copy_open_waits(locks, waits, names);
}
