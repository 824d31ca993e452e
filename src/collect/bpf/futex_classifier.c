/* Classifies the call sites of futex waits by their stacks. */
#include "collect/bpf/futex_classifier.h"

#include "entries/cause.h"
#include "entries/offcpu.h"

#define PENDING_LIMIT 4096

void futex_classifier_add(struct futex_classifier *classifier, uint32_t site,
			  const struct key *wait)
{
	if (!site || !wait->stack || wait->kind != STATE_SLEEPING || wait->hint == HINT_PI_FUTEX ||
	    classifier->pending.count >= PENDING_LIMIT)
		return;
	key_hold(wait);
	vector_push(&classifier->pending, (struct site_sample){ .site = site, .wait = *wait });
}

static enum site_kind kind_of_stack(struct key wait)
{
	/* Go by the stack alone: the hint may come from an earlier verdict on this site. */
	wait.hint = HINT_FUTEX;

	struct cause cause = offcpu_cause(&wait);

	if (cause_is_gil(cause))
		return SITE_GIL;
	if (cause.reason == REASON_LOCK)
		return cause.is_queued ? SITE_QUEUED_LOCK : SITE_LOCK;
	if (cause.reason != REASON_PARKED && cause.reason != REASON_TIMER &&
	    cause.reason != REASON_PAUSE)
		return SITE_UNKNOWN;
	/* Python's calls take no native stack, so any of its locks may come to share this site. */
	return stack_resolved(wait.stack)->language == LANGUAGE_PYTHON ? SITE_MIXED : SITE_PARKED;
}

static void classify_site(struct futex_site *sites, const struct site_sample *sample)
{
	uint32_t *classified = &sites[site_index(sample->site)].classified;
	enum site_kind known = site_kind_in(*classified, sample->site);
	enum site_kind kind = kind_of_stack(sample->wait);

	/*
	 * The first stack fills the entry even if it tells nothing, since every sample of an empty
	 * entry wakes pxtop.
	 */
	if (*classified && (kind == known || kind == SITE_UNKNOWN))
		return;
	/* This wait is from before the site was forgotten, and would undo the retry at once. */
	if (!*classified && kind == SITE_PARKED && sample->wait.hint == HINT_PARKED)
		return;
	if (known != SITE_UNKNOWN)
		kind = SITE_MIXED;
	__atomic_store_n(classified, sample->site | kind, __ATOMIC_RELAXED);
}

enum site_kind futex_classifier_kind(const struct futex_classifier *classifier, uint32_t site)
{
	if (!site || !classifier->sites)
		return SITE_UNKNOWN;
	return site_kind_in(classifier->sites[site_index(site)].classified, site);
}

void futex_classifier_update(struct futex_classifier *classifier)
{
	size_t kept = 0;

	vector_for_each(sample, &classifier->pending) {
		if (key_is_pending(&sample->wait)) {
			classifier->pending.items[kept++] = *sample;
			continue;
		}
		classify_site(classifier->sites, sample);
		key_release(&sample->wait);
	}
	classifier->pending.count = kept;
}

void futex_classifier_retry_parked(struct futex_classifier *classifier)
{
	for (size_t i = 0; i < FUTEX_SITES; i++) {
		if ((classifier->sites[i].classified & SITE_KIND_MASK) == SITE_PARKED)
			__atomic_store_n(&classifier->sites[i].classified, 0, __ATOMIC_RELAXED);
	}
}

void futex_classifier_clear(struct futex_classifier *classifier)
{
	vector_for_each(sample, &classifier->pending)
		key_release(&sample->wait);
	vector_free(&classifier->pending);
}
