/*
 * Estimates the stacks of the time that the kernel only counted.
 *
 * The kernel counts every wait exactly, for each thread or lock, but takes a stack for only a
 * sample of them, with a probability that grows with the wait's length. Each sample is weighted by
 * the inverse of that probability. The exact totals are then divided among the sampled stacks in
 * proportion to those weights. So totals stay exact, and only their split is an estimate.
 *
 * A few hundred stacks a second are too few for thousands of threads, so similar threads share
 * their samples, much as in hot-deck imputation:
 *
 * 1. Waits are divided into *strata*, by process name, kind and the kernel counter that holds them.
 *    A sample is never used outside its stratum.
 * 2. A *waiter* is one thread's waits in one stratum, for one lock. It is a *recipient* if it has
 *    time without a stack, and a *donor* if it has samples. It may be both.
 * 3. A list of rules, from the strictest to the loosest, puts each recipient in a *pool* with the
 *    donors that match it. A waiter with enough samples is a pool of its own.
 * 4. apportion.h divides each recipient's totals among the stacks of its pool's samples.
 *
 * This is done for a whole window as it is queried, when the stacks have their names.
 * history_visit.c shows the order of the calls.
 */
#pragma once

#include "base/map.h"
#include "table/apportion.h"

/* A bit of `sites` in struct stats: the source samples stacks, but does not know the call site. */
#define ANY_SITE UINT64_C(1)

/*
 * Set the first five members as needed, and zero the rest. It borrows all that it is given, until
 * estimator_finish().
 */
struct estimator {
	const struct entry_type *type;
	entry_visitor *visit; /* gets the results */
	void *context;
	uint32_t ignored_fields; /* BY_TID, BY_PID or BY_ADDRESS: merged first, to save work */
	/*
	 * With more waiters than this, a result has only its mean length in place of a histogram. 0
	 * is no limit.
	 */
	size_t histogram_limit;

	struct map unsampled; /* from struct key to struct stats: the time that needs a stack */
	struct map waiters, strata;
	struct map sampled_locks; /* the set of addresses that have a sample */
	bool has_waiters;	  /* `unsampled` has been sorted into waiters */
};

/* Whether the entry lacks a stack that samples could supply. */
static inline bool is_unsampled(const struct key *key, uint64_t sites)
{
	return !key->stack && sites;
}

/* The statistics of a key that has no stack, for the caller to add to. */
struct stats *estimator_unsampled(struct estimator *estimator, const struct key *key);
/*
 * The count is a number of samples. The times and the histogram are weighted: they are those of the
 * waits that the samples represent.
 */
void estimator_add_sample(struct estimator *estimator, const struct key *key,
			  const struct stats *stats);
/*
 * Visits the estimates for every recipient that finds a pool. Returns true if so much time is left
 * that it is worth adding the unweighted waits as samples, and calling this again.
 */
bool estimator_share(struct estimator *estimator);
/* Visits the time that found no pool, still without a stack, and frees the estimator. */
void estimator_finish(struct estimator *estimator);
