/*
 * Classifies the call sites of futex waits by their sampled stacks. A verdict is the result for one
 * site: an enum site_kind, such as lock or parked. It is written into the programs' table of sites,
 * so that the waits which get no stack are counted as what they are. See bpf/futex_classify.bpf.h.
 */
#pragma once

#include "base/vector.h"
#include "bpf/scheduler.h"
#include "table/key.h"

/* A sampled wait whose stacks may still lack their symbols. */
struct site_sample {
	uint32_t site;
	struct key wait; /* holds references to its stacks */
};

/* All zeroes, with `sites` set, is ready for use. */
struct futex_classifier {
	struct futex_site *sites; /* the programs' table */
	VECTOR(struct site_sample) pending;
};

/* Queues a wait, whose key is the offcpu view's. It is dropped if the queue is full. */
void futex_classifier_add(struct futex_classifier *classifier, uint32_t site,
			  const struct key *wait);
enum site_kind futex_classifier_kind(const struct futex_classifier *classifier, uint32_t site);
/* Classifies the sites of the queued waits whose stacks have been resolved. */
void futex_classifier_update(struct futex_classifier *classifier);
/*
 * Forgets the sites that were found parked. It is for when parked waits are not timed, since no
 * later stack could then show that a lock shares their site.
 */
void futex_classifier_retry_parked(struct futex_classifier *classifier);
void futex_classifier_clear(struct futex_classifier *classifier);
