/* Puts waiters into pools. estimator.h explains the method and its words. */
#include "table/estimator.h"

#include <string.h>

#include "base/pacer.h"

/* Up to 1 / 200 of the time may stay without a stack before a second round is worth its cost. */
#define NEGLIGIBLE_DIVISOR 200

/* `counter` is the entry type's: which of the kernel's counters holds the waits. */
struct stratum_key {
	char process[COMM_SIZE];
	uint32_t kind, counter;
};

/* The number of its samples, and the time that they represent. */
struct stratum {
	double samples, sampled_ns;
};

/* What waiters are matched by. The key of a pool has only those that its rule names. */
struct attributes {
	const struct stratum *stratum;
	uint64_t address; /* of the lock, or 0 */
	uint32_t pid, tid;
	uint64_t sites;		     /* as in struct stats */
	char name_prefix[COMM_SIZE]; /* the thread's name, up to its first digit */
};

/* The attributes before `sites` identify a waiter. */
#define WAITER_KEY_SIZE offsetof(struct attributes, sites)

struct waiter {
	struct attributes attributes;
	entry_list unsampled; /* emptied once it has been in a pool */
	entry_list samples;
	uint64_t unsampled_ns, sample_count;
	/* no waiter has a sample for its lock, as is usual if locks are many */
	bool lock_lacks_samples;
};

enum match {
	SAME_LOCK = 1 << 0,
	SAME_PROCESS = 1 << 1,
	SAME_THREAD = 1 << 2,
	SAME_SITES = 1 << 3,
	SAME_NAME_PREFIX = 1 << 4,
};

struct pooling_rule {
	uint32_t same; /* enum match bits */
	/*
	 * The pool is formed only if it has time enough for this many samples. 0 makes the rule a
	 * fallback: one sample will do, even from a donor that was in an earlier pool.
	 */
	uint32_t least_samples;
};

/*
 * A recipient joins the first pool that these rules give it. They run from the closest match to the
 * loosest: first for pools that have enough samples of their own, and then as fallbacks. Threads
 * with the same call sites and name need fewer samples, since the next pool would fit them worse.
 * Stacks of other locks come late, because they cannot name this lock's owner.
 */
static const struct pooling_rule rules[] = {
	{ .same = SAME_LOCK | SAME_PROCESS | SAME_THREAD, .least_samples = 8 },
	{ .same = SAME_LOCK | SAME_PROCESS | SAME_SITES | SAME_NAME_PREFIX, .least_samples = 2 },
	{ .same = SAME_LOCK | SAME_PROCESS | SAME_SITES, .least_samples = 8 },
	{ .same = SAME_LOCK | SAME_SITES | SAME_NAME_PREFIX, .least_samples = 8 },
	{ .same = SAME_LOCK | SAME_PROCESS | SAME_NAME_PREFIX, .least_samples = 8 },
	{ .same = SAME_LOCK | SAME_PROCESS | SAME_SITES | SAME_NAME_PREFIX },
	{ .same = SAME_LOCK | SAME_PROCESS | SAME_SITES },
	{ .same = SAME_LOCK | SAME_SITES | SAME_NAME_PREFIX },
	{ .same = SAME_LOCK },
	{ .same = SAME_PROCESS | SAME_SITES | SAME_NAME_PREFIX },
	{ .same = SAME_PROCESS | SAME_SITES },
	{ .same = SAME_LOCK | SAME_PROCESS | SAME_NAME_PREFIX },
};

static bool is_fallback(const struct pooling_rule *rule)
{
	return !rule->least_samples;
}

/* The waiters that a rule matches. They become a pool if they have enough samples. */
struct candidate {
	VECTOR(struct waiter *) recipients, donors;
	uint64_t unsampled_ns, sample_count, donor_sites;
};

static struct stratum *stratum_of(struct estimator *estimator, const struct key *key)
{
	const struct entry_type *type = estimator->type;
	struct stratum_key stratum = { .kind = key->kind,
				       .counter = type->counter ? type->counter(key) : 0 };

	memcpy(stratum.process, key->process, sizeof(stratum.process));
	return map_obtain(&estimator->strata, &stratum, sizeof(stratum), sizeof(struct stratum),
			  NULL);
}

static struct waiter *waiter_of(struct estimator *estimator, const struct key *key,
				const struct stratum *stratum)
{
	uint32_t ignored = estimator->ignored_fields;
	struct attributes attributes = { .stratum = stratum,
					 .address = ignored & BY_ADDRESS ? 0 : key->address,
					 .pid = ignored & BY_PID ? 0 : key->pid,
					 .tid = ignored & BY_TID ? 0 : key->tid };
	bool created;
	struct waiter *waiter = map_obtain(&estimator->waiters, &attributes, WAITER_KEY_SIZE,
					   sizeof(*waiter), &created);

	if (created) {
		memcpy(attributes.name_prefix, key->comm, sizeof(attributes.name_prefix));
		name_keep_prefix(attributes.name_prefix);
		waiter->attributes = attributes;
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
	struct stratum *stratum = stratum_of(estimator, key);
	struct waiter *waiter = waiter_of(estimator, key, stratum);

	vector_push(&waiter->samples, (struct entry){ .key = key, .stats = stats });
	waiter->attributes.sites |= stats->sites;
	waiter->sample_count += stats->count;
	map_obtain(&estimator->sampled_locks, &waiter->attributes.address, sizeof(uint64_t), 0,
		   NULL);
	stratum->samples += (double)stats->count;
	stratum->sampled_ns += (double)stats->total_ns;
}

/*
 * This tests the expected number of samples: the time, at the stratum's rate. Testing the actual
 * number would bias the result, since waiters that drew few by chance would be left to the next
 * pool, and be under-represented in it. The exception is a waiter with over 1.5 times the
 * samples that the rule asks for. If its time does not explain so many, it has had a token bucket
 * of its own (bpf/budget.h), and so was not merely lucky.
 */
static bool has_enough_samples(const struct pooling_rule *rule, const struct stratum *stratum,
			       uint64_t unsampled_ns, uint64_t sample_count)
{
	if (!sample_count)
		return false;
	if (sample_count > rule->least_samples * 3 / 2)
		return true;
	return (double)unsampled_ns * stratum->samples >= rule->least_samples * stratum->sampled_ns;
}

/* Returns false if the rule does not apply to this waiter. */
static bool pool_key_of(const struct waiter *waiter, const struct pooling_rule *rule,
			struct attributes *key)
{
	const struct attributes *own = &waiter->attributes;
	uint32_t same = rule->same;

	if ((same & SAME_LOCK) && waiter->lock_lacks_samples)
		return false;
	*key = (struct attributes){ .stratum = own->stratum,
				    .address = same & SAME_LOCK ? own->address : 0,
				    .pid = same & SAME_PROCESS ? own->pid : 0,
				    .tid = same & SAME_THREAD ? own->tid : 0,
				    .sites = same & SAME_SITES ? own->sites : 0 };
	if (same & SAME_NAME_PREFIX)
		memcpy(key->name_prefix, own->name_prefix, sizeof(key->name_prefix));
	/* Waits that are for no lock all have the address 0, which is no match. */
	if (same == SAME_LOCK)
		return own->address;
	/*
	 * A shortcut: it saves making a candidate for each of thousands of threads, only to reject
	 * it.
	 */
	if (same & SAME_THREAD)
		return has_enough_samples(rule, own->stratum, waiter->unsampled_ns,
					  waiter->sample_count);
	/* With no lock and no known call site, only a name says that two threads are alike. */
	if (!own->address && own->sites == ANY_SITE && !(same & SAME_NAME_PREFIX))
		return false;
	/* Another lock's stacks will do only if they are from the same call sites. */
	return (same & SAME_LOCK) || (own->address && own->sites != ANY_SITE);
}

static bool may_share_a_site(uint64_t sites, uint64_t others)
{
	return sites == ANY_SITE || others == ANY_SITE || (sites & others & ~ANY_SITE);
}

static void add_donor(struct candidate *candidate, struct waiter *waiter)
{
	vector_push(&candidate->donors, waiter);
	candidate->sample_count += waiter->sample_count;
	candidate->donor_sites |= waiter->attributes.sites;
}

static void append_entries(entry_list *entries, const entry_list *more)
{
	vector_for_each(entry, more)
		vector_push(entries, *entry);
}

static void apportion_pool(struct estimator *estimator, const struct candidate *candidate,
			   const struct pooling_rule *rule)
{
	const struct attributes *key = map_key(candidate);
	bool has_same_lock_and_process = (rule->same & SAME_LOCK) && (rule->same & SAME_PROCESS);
	struct pool pool = {
		.type = estimator->type,
		.unsampled_map = &estimator->unsampled,
		.shares_culprits = key->address || has_same_lock_and_process,
		.omits_histograms = estimator->histogram_limit &&
				    estimator->waiters.count > estimator->histogram_limit,
	};

	vector_for_each(recipient, &candidate->recipients) {
		if (!key->address &&
		    !may_share_a_site((*recipient)->attributes.sites, candidate->donor_sites))
			continue;
		append_entries(&pool.unsampled, &(*recipient)->unsampled);
		vector_free(&(*recipient)->unsampled);
	}
	vector_for_each(donor, &candidate->donors)
		append_entries(&pool.samples, &(*donor)->samples);
	if (pool.unsampled.count)
		pool_apportion(&pool, estimator->visit, estimator->context);
	vector_free(&pool.unsampled);
	vector_free(&pool.samples);
}

static void find_donors(struct estimator *estimator, struct map *candidates,
			const struct pooling_rule *rule)
{
	map_for_each(struct waiter, waiter, &estimator->waiters) {
		/* A waiter whose waits all had stacks is in no pool, but is still a donor. */
		bool is_pooled = waiter->unsampled_ns && !waiter->unsampled.count;
		struct attributes key;

		if (!waiter->samples.count || (is_pooled && !is_fallback(rule)) ||
		    !pool_key_of(waiter, rule, &key))
			continue;

		struct candidate *candidate = map_find(candidates, &key, sizeof(key));

		if (candidate)
			add_donor(candidate, waiter);
	}
}

static bool is_viable(const struct candidate *candidate, const struct pooling_rule *rule)
{
	const struct attributes *key = map_key(candidate);

	if (is_fallback(rule))
		return candidate->donors.count;
	return has_enough_samples(rule, key->stratum, candidate->unsampled_ns,
				  candidate->sample_count);
}

/* Applies one rule. Returns false if no recipient was left to apply it to. */
static bool form_pools(struct estimator *estimator, const struct pooling_rule *rule)
{
	struct map candidates = { 0 };
	bool has_recipients = false;

	map_for_each(struct waiter, waiter, &estimator->waiters) {
		struct attributes key;

		has_recipients |= waiter->unsampled.count > 0;
		if (!waiter->unsampled.count || !pool_key_of(waiter, rule, &key))
			continue;

		struct candidate *candidate =
			map_obtain(&candidates, &key, sizeof(key), sizeof(*candidate), NULL);

		vector_push(&candidate->recipients, waiter);
		candidate->unsampled_ns += waiter->unsampled_ns;
		pacer_step();
	}
	if (candidates.count)
		find_donors(estimator, &candidates, rule);
	map_for_each(struct candidate, candidate, &candidates) {
		if (is_viable(candidate, rule))
			apportion_pool(estimator, candidate, rule);
		vector_free(&candidate->recipients);
		vector_free(&candidate->donors);
	}
	map_clear(&candidates);
	return has_recipients;
}

static void gather_waiters(struct estimator *estimator)
{
	map_for_each(const struct stats, stats, &estimator->unsampled) {
		const struct key *key = map_key(stats);
		struct waiter *waiter = waiter_of(estimator, key, stratum_of(estimator, key));

		vector_push(&waiter->unsampled, (struct entry){ .key = key, .stats = stats });
		waiter->unsampled_ns += MAX(stats->total_ns, 1);
		waiter->attributes.sites |= stats->sites;
		pacer_step();
	}
	estimator->has_waiters = true;
}

bool estimator_share(struct estimator *estimator)
{
	bool is_second_round = estimator->has_waiters;
	uint64_t all_ns = 0, left_ns = 0;

	if (!estimator->unsampled.count)
		return false;
	if (!estimator->has_waiters)
		gather_waiters(estimator);
	map_for_each(struct waiter, waiter, &estimator->waiters)
		waiter->lock_lacks_samples = !map_find(
			&estimator->sampled_locks, &waiter->attributes.address, sizeof(uint64_t));
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if (is_second_round && !is_fallback(&rules[i]))
			continue;
		if (!form_pools(estimator, &rules[i]))
			return false;
	}
	map_for_each(const struct waiter, waiter, &estimator->waiters) {
		all_ns += waiter->unsampled_ns;
		if (waiter->unsampled.count)
			left_ns += waiter->unsampled_ns;
	}
	return left_ns > all_ns / NEGLIGIBLE_DIVISOR;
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
	map_clear(&estimator->strata);
	map_clear(&estimator->sampled_locks);
}
