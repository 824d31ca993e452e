/* Follows waits from lock to owner. */
#include "views/lock/chains.h"

#include "symbols/callers.h"
#include "views/lock/locks.h"

struct pair_key {
	uint64_t tid, address;
};

struct gathering {
	struct map pairs; /* to a link */
	struct culprit_poll owners;
	struct entry_observer observer;
};

static void add_wait(void *context, const struct key *original, const struct stats *stats)
{
	struct gathering *gathering = context;
	struct key wait = *original;

	lock_interpret(&wait);
	observer_show(gathering->observer, &wait, stats);

	struct pair_key key = { .tid = wait.tid, .address = wait.address };

	if (!wait.tid || !lock_is_contended(&wait))
		return;

	struct link *link = map_obtain(&gathering->pairs, &key, sizeof(key), sizeof(*link), NULL);

	if (!link->wait.stack)
		link->wait = wait;
	link->wait.culprit = (struct culprit){ 0 };
	link->total_ns += stats->total_ns;
	if (!(wait.culprit.doubts & DOUBT_OF_THREAD))
		culprit_poll_add(&gathering->owners, link, &wait.culprit, stats->total_ns);
}

static void choose_owner(void *group, const struct culprit *owner, uint64_t total_ns)
{
	struct link *link = group;

	if (total_ns < link->owner_ns)
		return;
	link->wait.culprit = *owner;
	link->owner_ns = total_ns;
}

static struct link *obtain(struct chains *chains, uint32_t tid)
{
	return map_obtain(&chains->links, &tid, sizeof(tid), sizeof(struct link), NULL);
}

/* A lock of a program's own making may have words that only look like a pthread mutex's owner. */
static bool names_its_owner(const struct key *wait)
{
	return !is_futex_kind(wait->kind) || wait->hint == HINT_MUTEX ||
	       stack_waits_in_libc(stack_resolved(wait->stack));
}

void chains_build(struct chains *chains, const struct history *locks, struct window window,
		  struct entry_observer observer)
{
	struct gathering gathering = { .observer = observer };
	struct map doubtful = { 0 }; /* cycles */

	*chains = (struct chains){ 0 };
	history_estimate(locks, window,
			 &(struct estimator){
				 .visit = add_wait, .context = &gathering, .histogram_limit = 1 });
	culprit_poll_end(&gathering.owners, choose_owner);
	map_for_each(const struct link, pair, &gathering.pairs) {
		struct link *link = obtain(chains, pair->wait.tid);

		if (pair->total_ns >= link->total_ns)
			*link = *pair;
	}
	map_for_each(const struct open_wait, open_wait, &locks->open_waits) {
		if (open_wait->cycle && !names_its_owner(&open_wait->key))
			map_obtain(&doubtful, &open_wait->cycle, sizeof(open_wait->cycle), 0, NULL);
	}
	map_for_each(const struct open_wait, open_wait, &locks->open_waits) {
		uint32_t cycle = map_find(&doubtful, &open_wait->cycle, sizeof(open_wait->cycle))
					 ? 0
					 : open_wait->cycle;
		struct key wait = open_wait->key;

		lock_interpret(&wait);

		struct pair_key key = { .tid = wait.tid, .address = wait.address };
		const struct link *pair = map_find(&gathering.pairs, &key, sizeof(key));
		/* One that has ended since has its final owner, who may have come later. */
		bool is_open =
			!open_wait->end_ns && !open_wait->woken_ns && lock_is_contended(&wait);
		struct link *link = pair && open_wait_touches(open_wait, window)
					    ? obtain(chains, open_wait->key.tid)
					    : NULL;

		if (link && !link->cycle && (is_open || cycle))
			*link = (struct link){ .wait = wait,
					       .total_ns = pair->total_ns,
					       .owner_ns = pair->total_ns,
					       .is_open = is_open,
					       .cycle = cycle };
	}
	map_clear(&doubtful);
	chains->pairs = gathering.pairs;
}

void chains_free(struct chains *chains)
{
	map_clear(&chains->links);
	map_clear_large(&chains->pairs);
}

const struct link *chains_find(const struct chains *chains, uint32_t tid)
{
	return map_find(&chains->links, &tid, sizeof(tid));
}

const struct link *chains_follow(const struct chains *chains, const struct link *link)
{
	const struct culprit *owner = &link->wait.culprit;
	const struct link *next = chains_find(chains, owner->tid);
	struct pair_key key = { .tid = owner->tid, .address = owner->awaited };

	if (link->is_open || link->cycle)
		return next && (next->is_open || next->cycle) ? next : NULL;
	if (next && next->cycle && !owner->awaited && !owner->stack)
		return next;
	return owner->awaited ? map_find(&chains->pairs, &key, sizeof(key)) : NULL;
}
