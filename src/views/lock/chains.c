/* Builds the links of a window from the lock view's history, and follows them. */
#include "views/lock/chains.h"

#include "symbols/callers.h"
#include "views/list.h"
#include "views/lock/locks.h"

struct link_key {
	uint64_t tid, address;
};

struct builder {
	struct map by_thread_and_lock; /* from struct link_key to struct link */
	struct culprit_poll owners;
	struct entry_observer observer;
};

/* Sees each entry, once the estimator has given it a stack. Its time is a vote for its owner. */
static void add_wait(void *context, const struct key *original, const struct stats *stats)
{
	struct builder *builder = context;
	struct key wait = *original;

	lock_interpret(&wait);
	observer_show(builder->observer, &wait, stats);

	struct link_key key = { .tid = wait.tid, .address = wait.address };

	if (!wait.tid || !lock_is_in_chains(&wait))
		return;

	struct link *link =
		map_obtain(&builder->by_thread_and_lock, &key, sizeof(key), sizeof(*link), NULL);

	if (!link->wait.stack)
		link->wait = wait;
	link->wait.culprit = (struct culprit){ 0 };
	link->total_ns += stats->total_ns;
	/* Such an owner held up some thread of the estimator's pool, but perhaps not this one. */
	if (!(wait.culprit.doubts & DOUBT_IMPUTED))
		culprit_poll_add(&builder->owners, link, &wait.culprit, stats->total_ns);
}

static void choose_owner(void *group, const struct culprit *owner, uint64_t total_ns)
{
	struct link *link = group;

	if (total_ns < link->owner_ns)
		return;
	link->wait.culprit = *owner;
	link->owner_ns = total_ns;
}

static struct link *obtain_main_link(struct chains *chains, uint32_t tid)
{
	return map_obtain(&chains->by_thread, &tid, sizeof(tid), sizeof(struct link), NULL);
}

/* A lock of a program's own making may have words that only look like a pthread mutex's owner. */
static bool names_its_owner(const struct key *wait)
{
	return !is_futex_kind(wait->kind) || wait->hint == HINT_PI_FUTEX ||
	       stack_waits_in_libc(stack_resolved(wait->stack));
}

static void choose_longest_links(struct chains *chains)
{
	map_for_each(const struct link, link, &chains->by_thread_and_lock) {
		struct link *main_link = obtain_main_link(chains, link->wait.tid);

		if (link->total_ns >= main_link->total_ns)
			*main_link = *link;
	}
}

/* A cycle is no proof of a deadlock if any of its owners may have been misread. */
static void find_doubtful_cycles(const struct history *locks, struct map *cycles)
{
	map_for_each(const struct open_wait, open_wait, &locks->open_waits) {
		if (open_wait->cycle && !names_its_owner(&open_wait->key))
			map_obtain(cycles, &open_wait->cycle, sizeof(open_wait->cycle), 0, NULL);
	}
}

/* A wait that is deadlocked or still open replaces the longest as the main link. */
static void prefer_open_wait(struct chains *chains, const struct open_wait *open_wait,
			     uint32_t cycle)
{
	struct key wait = open_wait->key;

	lock_interpret(&wait);

	struct link_key key = { .tid = wait.tid, .address = wait.address };
	const struct link *link = map_find(&chains->by_thread_and_lock, &key, sizeof(key));
	/* One that has ended since the window has its final owner, who may have come later. */
	bool is_open = !open_wait->end_ns && !open_wait->woken_ns && lock_is_in_chains(&wait);

	if (!link || (!is_open && !cycle))
		return;

	struct link *main_link = obtain_main_link(chains, wait.tid);

	if (main_link->cycle)
		return;
	*main_link = (struct link){ .wait = wait,
				    .total_ns = link->total_ns,
				    .owner_ns = link->total_ns,
				    .is_open = is_open,
				    .cycle = cycle };
}

/* The attempt that was seen in a deadlock may have timed out. It holds while a retry is open. */
static void reopen_retried_deadlocks(struct chains *chains, const struct history *locks,
				     struct window window)
{
	map_for_each(const struct open_wait, open_wait, &locks->open_waits) {
		if (open_wait->end_ns || !(open_wait->cycle || open_wait->first_start_ns) ||
		    !open_wait_touches(open_wait, window))
			continue;

		struct key wait = open_wait->key;
		struct link *link = map_find(&chains->by_thread, &wait.tid, sizeof(wait.tid));

		lock_interpret(&wait);
		if (link && link->cycle && link->wait.address == wait.address)
			link->is_open = true;
	}
}

void chains_build(struct chains *chains, const struct dataset *dataset, struct window window,
		  struct entry_observer observer)
{
	const struct history *locks = dataset_history(dataset, &lock_view);
	struct builder builder = { .observer = observer };
	struct estimator estimator = { .visit = add_wait,
				       .context = &builder,
				       .histogram_limit = 1 };
	struct map doubtful_cycles = { 0 };

	history_estimate(locks, window, &estimator);
	culprit_poll_end(&builder.owners, choose_owner);
	*chains = (struct chains){ .by_thread_and_lock = builder.by_thread_and_lock };
	choose_longest_links(chains);
	runners_find(&chains->runners, dataset, window);

	find_doubtful_cycles(locks, &doubtful_cycles);
	map_for_each(const struct open_wait, open_wait, &locks->open_waits) {
		uint32_t cycle = open_wait->cycle;

		if (map_find(&doubtful_cycles, &cycle, sizeof(cycle)))
			cycle = 0;
		if (open_wait_touches(open_wait, window))
			prefer_open_wait(chains, open_wait, cycle);
	}
	map_clear(&doubtful_cycles);
	reopen_retried_deadlocks(chains, locks, window);
}

void chains_free(struct chains *chains)
{
	runners_clear(&chains->runners);
	map_clear(&chains->by_thread);
	map_clear_large(&chains->by_thread_and_lock);
}

const struct link *chains_find(const struct chains *chains, uint32_t tid)
{
	return map_find(&chains->by_thread, &tid, sizeof(tid));
}

const struct link *chains_follow(const struct chains *chains, const struct link *link)
{
	const struct culprit *owner = &link->wait.culprit;
	const struct link *next = chains_find(chains, owner->tid);
	struct link_key key = { .tid = owner->tid, .address = owner->awaited };

	/* An owner in the same queue, behind nobody, has let go since it was seen. */
	if (link->is_open && next && next->wait.address == link->wait.address &&
	    !next->wait.culprit.context)
		return NULL;
	/* A wait in progress can be held up only by another that is in progress. */
	if (link->is_open || link->cycle)
		return next && (next->is_open || next->cycle) ? next : NULL;
	/* Nothing says what the owner did during its hold, but it is known to be deadlocked. */
	if (next && next->cycle && !owner->awaited && !owner->stack)
		return next;
	/* Otherwise, only the lock that the owner was seen to wait for during its hold. */
	return owner->awaited ? map_find(&chains->by_thread_and_lock, &key, sizeof(key)) : NULL;
}
