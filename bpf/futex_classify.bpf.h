/*
 * Tells whether a futex is a lock, or something that a thread parks on, such as a condition
 * variable. The system call is the same for both.
 *
 * The best evidence is the waiter's stack. User space classifies the few stacks that are sampled,
 * and writes the kind into futex_sites under their call site, for all the waits that follow. Where
 * the stacks say nothing, as in a stripped program or a home-made lock, the wake-ups are scored by
 * how much they look like a lock's release. Anything else stays unknown.
 */
#pragma once

#include "call_site.bpf.h"
#include "futex.h"
#include "user_stack.bpf.h"

struct futex_site futex_sites[FUTEX_SITES];

/* A score rises with each wake-up that looks like a lock's release, and falls with the rest. */
#define SCORE_BITS 0xf
#define SCORE_OF_LOCK 6

static __always_inline struct futex_site *entry_of_site(uint32_t site)
{
	return &futex_sites[site_index(site)];
}

static __always_inline enum site_kind kind_of_site(uint32_t site)
{
	return site_kind_in(READ_ONCE(entry_of_site(site)->classified), site);
}

/*
 * A score belongs to a site and a futex value. A lock is always waited for on the same value. A
 * counter's value keeps changing, so its score keeps starting again from 0.
 */
static __always_inline uint32_t score_key(const struct futex_wait *futex)
{
	return (futex->site + futex->value * 0x9e3779b1) & ~SCORE_BITS;
}

static __always_inline uint32_t score_of(const struct futex_wait *futex)
{
	uint32_t scored = READ_ONCE(entry_of_site(futex->site)->scored);

	return (scored & ~SCORE_BITS) == score_key(futex) ? scored & SCORE_BITS : 0;
}

static __always_inline enum wait_hint hint_of_site(const struct futex_wait *futex)
{
	enum site_kind kind = kind_of_site(futex->site);

	if (kind == SITE_PARKED)
		return HINT_PARKED;
	if (kind == SITE_LOCK || kind == SITE_QUEUED_LOCK || kind == SITE_GIL)
		return HINT_FUTEX_LOCK;

	bool scores_as_lock = kind == SITE_UNKNOWN && score_of(futex) >= SCORE_OF_LOCK;

	return scores_as_lock ? HINT_FUTEX_LOCK : HINT_FUTEX;
}

/* The site may have been classified while the wait went on. */
static __always_inline void refresh_hint(struct futex_wait *futex)
{
	if (futex->hint != HINT_FUTEX)
		return;
	futex->hint = hint_of_site(futex);
	if (futex->hint == HINT_PARKED && !settings.counts_parked)
		futex->identity = 0;
}

/*
 * Whether the waiters of one lock may each be asleep on a futex of their own. Until a stack has
 * told, that is assumed unless the value is one that says "contended". Only the choice of owner
 * depends on this.
 */
static __always_inline bool may_be_queued(const struct futex_wait *futex)
{
	enum site_kind kind = kind_of_site(futex->site);

	if (kind != SITE_UNKNOWN && kind != SITE_MIXED)
		return kind == SITE_QUEUED_LOCK;
	return futex->hint == HINT_FUTEX && (futex->value <= 1 || futex->value == UINT32_MAX);
}

/*
 * Whether the waker has just cleared the word. The workers of a pool also wake each other in turn,
 * but leave a flag or a count there. So does a lock that a third thread has already taken.
 */
static __always_inline bool word_is_clear(const uint64_t *registers)
{
	uint32_t word;

	return copy_user(&word, sizeof(word), READ_ONCE(registers[REGISTER_ADDRESS]), NULL, true) &&
	       !word;
}

/*
 * Scores a wake-up as a lock's release or not, and updates the woken wait's hint. `releaser` is the
 * waker's storage, and `registers` are those of its futex call.
 */
static __always_inline void score_wake_up(struct futex_wait *futex,
					  const struct task_storage *releaser,
					  const uint64_t *registers)
{
	if (futex->hint == HINT_PI_FUTEX || futex->hint == HINT_PARKED)
		return;

	bool waited_here = releaser->attribution.lock == futex->identity;
	bool is_owner = futex->holder == releaser->namespace_tid ||
			futex->value == (FUTEX_WORD_WAITERS | releaser->namespace_tid);
	/* The waiters of a lock take it in turn, so each goes on to wake one other. */
	bool hands_over = waited_here && futex->value &&
			  releaser->attribution.value == futex->value &&
			  (READ_ONCE(registers[REGISTER_OPERATION]) & OP_COMMAND) == OP_WAKE &&
			  (uint32_t)READ_ONCE(registers[REGISTER_VALUE]) == 1;

	if (kind_of_site(futex->site) == SITE_UNKNOWN) {
		uint32_t score = score_of(futex), former = score;

		if (is_owner)
			score = SCORE_BITS;
		else if (hands_over)
			score += score < SCORE_BITS && word_is_clear(registers);
		else
			score -= score > 0;
		if (score != former)
			WRITE_ONCE(entry_of_site(futex->site)->scored, score_key(futex) | score);
	}
	if (is_owner || (hands_over && releaser->attribution.is_of_lock))
		futex->hint = HINT_FUTEX_LOCK;
	refresh_hint(futex);
}
