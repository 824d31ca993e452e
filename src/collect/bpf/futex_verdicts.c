/* Judges the sites of futex waits by their stacks. */
#include "collect/bpf/futex_verdicts.h"

#include "entries/offcpu.h"

#define PENDING_LIMIT 4096

void futex_verdicts_add(struct futex_verdicts *verdicts, uint32_t site, const struct key *wait)
{
	if (!site || !wait->stack || wait->kind != STATE_SLEEPING || wait->hint == HINT_MUTEX ||
	    verdicts->pending.count >= PENDING_LIMIT)
		return;
	key_hold(wait);
	vector_push(&verdicts->pending, (struct witness){ .site = site, .wait = *wait });
}

static enum site_verdict verdict_of(struct key wait)
{
	/* Its hint may come from an earlier verdict. */
	wait.hint = HINT_FUTEX;

	struct cause cause = offcpu_cause(&wait);

	if (cause.reason == REASON_LOCK)
		return cause.is_queued ? SITE_QUEUED_LOCK : SITE_LOCK;
	return cause.reason == REASON_PARKED ? SITE_PARKED : SITE_UNKNOWN;
}

static void judge(struct futex_site *sites, const struct witness *witness)
{
	uint32_t *judged = &sites[site_index(witness->site)].judged;
	enum site_verdict known = verdict_in(*judged, witness->site),
			  verdict = verdict_of(witness->wait);

	/* The first stack fills the entry even if it says nothing, or each would wake pxtop. */
	if (*judged && (verdict == known || verdict == SITE_UNKNOWN))
		return;
	if (known != SITE_UNKNOWN)
		verdict = SITE_MIXED;
	__atomic_store_n(judged, witness->site | verdict, __ATOMIC_RELAXED);
}

void futex_verdicts_update(struct futex_verdicts *verdicts)
{
	size_t kept = 0;

	vector_for_each(witness, &verdicts->pending) {
		if (key_is_pending(&witness->wait)) {
			verdicts->pending.items[kept++] = *witness;
			continue;
		}
		judge(verdicts->sites, witness);
		key_release(&witness->wait);
	}
	verdicts->pending.count = kept;
}

void futex_verdicts_retry_parked(struct futex_verdicts *verdicts)
{
	for (size_t i = 0; i < FUTEX_SITES; i++) {
		if ((verdicts->sites[i].judged & SITE_VERDICT) == SITE_PARKED)
			__atomic_store_n(&verdicts->sites[i].judged, 0, __ATOMIC_RELAXED);
	}
}

void futex_verdicts_clear(struct futex_verdicts *verdicts)
{
	vector_for_each(witness, &verdicts->pending)
		key_release(&witness->wait);
	vector_free(&verdicts->pending);
}
