/* Sorts threads into pools. */
#include "table/estimator.h"

#include <string.h>

#include "base/pacer.h"

/* The part of the time that may stay without a stack before other waits are asked. */
#define NEGLIGIBLE_PART 200

/* Waits that the kernel counted under one heading. Threads of two families are never alike. */
struct family_key {
	char process[COMM_SIZE];
	uint32_t kind, counter;
};

struct family {
	double samples, sampled_ns;
};

/* All that likeness goes by. A pool's key has only the traits that it asks for. */
struct traits {
	const struct family *family;
	uint64_t address;
	uint32_t pid, tid;
	uint64_t sites;
	char stem[COMM_SIZE]; /* the thread's name, up to its first digit */
};

#define WAITER_KEY_SIZE offsetof(struct traits, sites)

/* A thread, in one family and for one lock. */
struct waiter {
	struct traits traits;
	entry_list unsampled, samples;
	uint64_t unsampled_ns, sample_count;
	bool lock_lacks_samples; /* from any waiter, as most do where locks are many */
};

enum trait {
	SAME_LOCK = 1 << 0,
	SAME_PROCESS = 1 << 1,
	SAME_THREAD = 1 << 2,
	SAME_SITES = 1 << 3,
	SAME_STEM = 1 << 4,
};

struct likeness {
	uint32_t traits;
	/*
	 * A pool stands alone if its time is worth this many samples. With 0, one will do, and may
	 * come from a thread that is in an earlier pool.
	 */
	uint32_t samples;
};

/*
 * A waiter joins the first pool that these give it. They run from the surest likeness to the
 * weakest, first for pools whose own samples are enough to give shares, and then for any that has
 * one. Threads with the same sites and name need fewer, since they would fit the next pool worse.
 * Stacks of other locks come late, because they cannot name this one's owner.
 */
static const struct likeness likenesses[] = {
	{ .traits = SAME_LOCK | SAME_PROCESS | SAME_THREAD, .samples = 8 },
	{ .traits = SAME_LOCK | SAME_PROCESS | SAME_SITES | SAME_STEM, .samples = 2 },
	{ .traits = SAME_LOCK | SAME_PROCESS | SAME_SITES, .samples = 8 },
	{ .traits = SAME_LOCK | SAME_SITES | SAME_STEM, .samples = 8 },
	{ .traits = SAME_LOCK | SAME_PROCESS | SAME_STEM, .samples = 8 },
	{ .traits = SAME_LOCK | SAME_PROCESS | SAME_SITES | SAME_STEM },
	{ .traits = SAME_LOCK | SAME_PROCESS | SAME_SITES },
	{ .traits = SAME_LOCK | SAME_SITES | SAME_STEM },
	{ .traits = SAME_LOCK },
	{ .traits = SAME_PROCESS | SAME_SITES | SAME_STEM },
	{ .traits = SAME_PROCESS | SAME_SITES },
	{ .traits = SAME_LOCK | SAME_PROCESS | SAME_STEM },
};

static bool borrows(const struct likeness *likeness)
{
	return !likeness->samples;
}

struct candidate {
	VECTOR(struct waiter *) members, lenders;
	uint64_t unsampled_ns, sample_count, lenders_sites;
};

static struct family *family_of(struct estimator *estimator, const struct key *key)
{
	const struct entry_type *type = estimator->type;
	struct family_key family = { .kind = key->kind,
				     .counter = type->counter ? type->counter(key) : 0 };

	memcpy(family.process, key->process, sizeof(family.process));
	return map_obtain(&estimator->families, &family, sizeof(family), sizeof(struct family),
			  NULL);
}

static struct waiter *waiter_of(struct estimator *estimator, const struct key *key,
				const struct family *family)
{
	uint32_t ignored = estimator->ignored_fields;
	struct traits traits = { .family = family,
				 .address = ignored & BY_ADDRESS ? 0 : key->address,
				 .pid = ignored & BY_PID ? 0 : key->pid,
				 .tid = ignored & BY_TID ? 0 : key->tid };
	bool created;
	struct waiter *waiter = map_obtain(&estimator->waiters, &traits, WAITER_KEY_SIZE,
					   sizeof(*waiter), &created);

	if (created) {
		memcpy(traits.stem, key->comm, sizeof(traits.stem));
		name_keep_stem(traits.stem);
		waiter->traits = traits;
	}
	return waiter;
}

struct stats *estimator_unsampled(struct estimator *estimator, const struct key *key)
{
	struct key merged = key_resolved(key);

	if (estimator->ignored_fields & BY_TID) {
		merged.tid = 0;
		merged.culprit = (struct culprit){ 0 };
	}
	if (estimator->ignored_fields & BY_PID)
		merged.pid = 0;
	if (estimator->ignored_fields & BY_ADDRESS) {
		merged.address = merged.own = 0;
		merged.variable = NULL;
	}
	return map_obtain(&estimator->unsampled, &merged, sizeof(merged), sizeof(struct stats),
			  NULL);
}

void estimator_add_sample(struct estimator *estimator, const struct key *key,
			  const struct stats *stats)
{
	struct family *family = family_of(estimator, key);
	struct waiter *waiter = waiter_of(estimator, key, family);

	vector_push(&waiter->samples, (struct entry){ .key = key, .stats = stats });
	waiter->traits.sites |= stats->sites;
	waiter->sample_count += stats->count;
	map_obtain(&estimator->sampled_locks, &waiter->traits.address, sizeof(uint64_t), 0, NULL);
	family->samples += (double)stats->count;
	family->sampled_ns += (double)stats->total_ns;
}

/*
 * This goes by the samples that its time is worth. The number that it happened to get would not do:
 * the unlucky would be left for the next pool, and be too few in it. But half as many again, with
 * so little time, come from an allowance of its own.
 */
static bool has_enough(const struct likeness *likeness, const struct family *family,
		       uint64_t unsampled_ns, uint64_t sample_count)
{
	if (!sample_count)
		return false;
	return sample_count > likeness->samples * 3 / 2 ||
	       (double)unsampled_ns * family->samples >= likeness->samples * family->sampled_ns;
}

/* Returns false if the likeness says nothing about this waiter. */
static bool pool_key_of(const struct waiter *waiter, const struct likeness *likeness,
			struct traits *key)
{
	const struct traits *own = &waiter->traits;
	uint32_t same = likeness->traits;

	if ((same & SAME_LOCK) && waiter->lock_lacks_samples)
		return false;
	*key = (struct traits){ .family = own->family,
				.address = same & SAME_LOCK ? own->address : 0,
				.pid = same & SAME_PROCESS ? own->pid : 0,
				.tid = same & SAME_THREAD ? own->tid : 0,
				.sites = same & SAME_SITES ? own->sites : 0 };
	if (same & SAME_STEM)
		memcpy(key->stem, own->stem, sizeof(key->stem));
	/* All waits that are for no lock have the same address, which makes them no more alike. */
	if (same == SAME_LOCK)
		return own->address;
	/* This only saves making a pool for each of thousands of threads, to reject it. */
	if (same & SAME_THREAD)
		return has_enough(likeness, own->family, waiter->unsampled_ns,
				  waiter->sample_count);
	/* Another lock's stacks will do only if they are from the same call sites. */
	return (same & SAME_LOCK) || (own->address && own->sites != ANY_SITE);
}

static bool may_share_a_site(uint64_t sites, uint64_t others)
{
	return sites == ANY_SITE || others == ANY_SITE || (sites & others & ~ANY_SITE);
}

static void add_lender(struct candidate *candidate, struct waiter *waiter)
{
	vector_push(&candidate->lenders, waiter);
	candidate->sample_count += waiter->sample_count;
	candidate->lenders_sites |= waiter->traits.sites;
}

static void append_entries(entry_list *entries, const entry_list *more)
{
	vector_for_each(entry, more)
		vector_push(entries, *entry);
}

static void share_pool(struct estimator *estimator, const struct candidate *candidate,
		       const struct likeness *likeness)
{
	const struct traits *key = map_key(candidate);
	struct pool pool = { .lends_culprits =
				     key->address || ((likeness->traits & SAME_LOCK) &&
						      (likeness->traits & SAME_PROCESS)) };

	pool.type = estimator->type;
	pool.home = &estimator->unsampled;
	pool.gives_means =
		estimator->histogram_limit && estimator->waiters.count > estimator->histogram_limit;
	vector_for_each(member, &candidate->members) {
		if (!key->address &&
		    !may_share_a_site((*member)->traits.sites, candidate->lenders_sites))
			continue;
		append_entries(&pool.unsampled, &(*member)->unsampled);
		vector_free(&(*member)->unsampled);
	}
	vector_for_each(lender, &candidate->lenders)
		append_entries(&pool.samples, &(*lender)->samples);
	if (pool.unsampled.count)
		pool_apportion(&pool, estimator->visit, estimator->context);
	vector_free(&pool.unsampled);
	vector_free(&pool.samples);
}

static void find_lenders(struct estimator *estimator, struct map *candidates,
			 const struct likeness *likeness)
{
	map_for_each(struct waiter, waiter, &estimator->waiters) {
		/* One whose waits all had stacks stands in no pool, but its samples still count. */
		bool is_pooled = waiter->unsampled_ns && !waiter->unsampled.count;
		struct traits key;

		if (!waiter->samples.count || (is_pooled && !borrows(likeness)) ||
		    !pool_key_of(waiter, likeness, &key))
			continue;

		struct candidate *candidate = map_find(candidates, &key, sizeof(key));

		if (candidate)
			add_lender(candidate, waiter);
	}
}

/* Returns whether any waiter was still without a pool. */
static bool form_pools(struct estimator *estimator, const struct likeness *likeness)
{
	struct map candidates = { 0 };
	bool any_waits = false;

	map_for_each(struct waiter, waiter, &estimator->waiters) {
		struct traits key;

		any_waits |= waiter->unsampled.count > 0;
		if (!waiter->unsampled.count || !pool_key_of(waiter, likeness, &key))
			continue;

		struct candidate *candidate =
			map_obtain(&candidates, &key, sizeof(key), sizeof(*candidate), NULL);

		vector_push(&candidate->members, waiter);
		candidate->unsampled_ns += waiter->unsampled_ns;
		pacer_step();
	}
	if (candidates.count)
		find_lenders(estimator, &candidates, likeness);
	map_for_each(struct candidate, candidate, &candidates) {
		const struct traits *key = map_key(candidate);

		if (borrows(likeness) ? candidate->lenders.count
				      : has_enough(likeness, key->family, candidate->unsampled_ns,
						   candidate->sample_count))
			share_pool(estimator, candidate, likeness);
		vector_free(&candidate->members);
		vector_free(&candidate->lenders);
	}
	map_clear(&candidates);
	return any_waits;
}

static void gather_waiters(struct estimator *estimator)
{
	map_for_each(const struct stats, stats, &estimator->unsampled) {
		const struct key *key = map_key(stats);
		struct waiter *waiter = waiter_of(estimator, key, family_of(estimator, key));

		vector_push(&waiter->unsampled, (struct entry){ .key = key, .stats = stats });
		waiter->unsampled_ns += MAX(stats->total_ns, 1);
		waiter->traits.sites |= stats->sites;
		pacer_step();
	}
	estimator->has_waiters = true;
}

bool estimator_share(struct estimator *estimator)
{
	bool only_borrows = estimator->has_waiters;
	uint64_t all_ns = 0, left_ns = 0;

	if (!estimator->unsampled.count)
		return false;
	if (!estimator->has_waiters)
		gather_waiters(estimator);
	map_for_each(struct waiter, waiter, &estimator->waiters)
		waiter->lock_lacks_samples = !map_find(&estimator->sampled_locks,
						       &waiter->traits.address, sizeof(uint64_t));
	for (size_t i = 0; i < ARRAY_SIZE(likenesses); i++) {
		if ((borrows(&likenesses[i]) || !only_borrows) &&
		    !form_pools(estimator, &likenesses[i]))
			return false;
	}
	map_for_each(const struct waiter, waiter, &estimator->waiters) {
		all_ns += waiter->unsampled_ns;
		left_ns += waiter->unsampled.count ? waiter->unsampled_ns : 0;
	}
	return left_ns > all_ns / NEGLIGIBLE_PART;
}

void estimator_finish(struct estimator *estimator)
{
	map_for_each(struct waiter, waiter, &estimator->waiters) {
		vector_for_each(entry, &waiter->unsampled) {
			if (pacer_step())
				estimator->visit(estimator->context, entry->key, entry->stats);
		}
		vector_free(&waiter->unsampled);
		vector_free(&waiter->samples);
	}
	map_for_each(struct stats, stats, &estimator->unsampled)
		stats_free(stats);
	map_clear_large(&estimator->unsampled);
	map_clear_large(&estimator->waiters);
	map_clear(&estimator->families);
	map_clear(&estimator->sampled_locks);
}
