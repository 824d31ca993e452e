/*
 * Gives stacks to the time that the kernel only counted.
 *
 * A few hundred stacks a second cannot go round thousands of threads. So threads that are alike
 * form a pool, whose samples share out its exact totals. A thread with enough samples is a pool of
 * its own. This is done for a whole window as it is queried, when the stacks have their names.
 */
#pragma once

#include "base/map.h"
#include "table/apportion.h"

/* In `sites`, of a wait whose source samples stacks, but does not know where it was. */
#define ANY_SITE UINT64_C(1)

/* All zeroes, with the first five set as need be, is ready for use. It borrows all that it is
 * given. */
struct estimator {
	const struct entry_type *type;
	entry_visitor *visit;
	void *context;
	uint32_t ignored_fields;
	/* With more waiters than this to share among, each piece has only its mean length. 0:
	 * none. */
	size_t histogram_limit;
	struct map unsampled, waiters, families, sampled_locks;
	bool has_waiters; /* the unsampled have been sorted into them */
};

static inline bool is_unsampled(const struct key *key, uint64_t sites)
{
	return !key->stack && sites;
}

/* The figures of a key that has no stack, to add to. */
struct stats *estimator_unsampled(struct estimator *estimator, const struct key *key);
/* See struct pool. */
void estimator_add_sample(struct estimator *estimator, const struct key *key,
			  const struct stats *stats);
/*
 * Visits the pieces of all that the samples can speak for. Returns whether so much is left that it
 * is worth adding, as samples, the waits that stand only for themselves, and calling this again.
 */
bool estimator_share(struct estimator *estimator);
/* After that, visits what is left as it is, and frees the estimator. */
void estimator_finish(struct estimator *estimator);
