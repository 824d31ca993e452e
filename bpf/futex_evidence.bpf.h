/*
 * What is known in the kernel of whether a futex is a lock.
 *
 * The best evidence is the waiter's stack. User space reads the few that are sampled, and leaves
 * its verdict on their site here, for all the waits that follow. Where the stacks say nothing, as
 * in a stripped program or a home-made lock, the wake-ups may. Anything else stays unknown.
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

static __always_inline enum site_verdict verdict_on(uint32_t site)
{
	return verdict_in(READ_ONCE(entry_of_site(site)->judged), site);
}

/* A lock is always waited for on the same value. A counter's moves on, and so starts at 0 again. */
static __always_inline uint32_t score_key(const struct futex_wait *futex)
{
	return (futex->site + futex->value * 0x9e3779b1) & ~SCORE_BITS;
}

static __always_inline uint32_t score_of(const struct futex_wait *futex)
{
	uint32_t observed = READ_ONCE(entry_of_site(futex->site)->observed);

	return (observed & ~SCORE_BITS) == score_key(futex) ? observed & SCORE_BITS : 0;
}

static __always_inline enum wait_hint hint_of_site(const struct futex_wait *futex)
{
	enum site_verdict verdict = verdict_on(futex->site);

	if (verdict == SITE_PARKED)
		return HINT_PARKED;
	if (verdict == SITE_LOCK || verdict == SITE_QUEUED_LOCK)
		return HINT_FUTEX_LOCK;
	return verdict == SITE_UNKNOWN && score_of(futex) >= SCORE_OF_LOCK ? HINT_FUTEX_LOCK
									   : HINT_FUTEX;
}

/* A verdict may have come while the wait went on. */
static __always_inline void reconsider(struct futex_wait *futex)
{
	if (futex->hint != HINT_FUTEX)
		return;
	futex->hint = hint_of_site(futex);
	if (futex->hint == HINT_PARKED && !settings.counts_parked)
		futex->identity = 0;
}

/*
 * Whether the waiters of one lock may each be asleep on a futex of their own. Until a stack has
 * told, that is so unless the value is one that says "contended". Only the blame depends on this.
 */
static __always_inline bool may_be_queued(const struct futex_wait *futex)
{
	enum site_verdict verdict = verdict_on(futex->site);

	if (verdict != SITE_UNKNOWN)
		return verdict == SITE_QUEUED_LOCK;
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

/* `own` is the waker's slot, and `registers` are those of its futex call. */
static __always_inline void weigh_wake_up(struct futex_wait *futex, const struct task_slot *own,
					  const uint64_t *registers)
{
	if (futex->hint == HINT_MUTEX || futex->hint == HINT_PARKED)
		return;

	bool waited_here = own->blame.lock == futex->identity;
	bool is_owner =
		futex->holder == own->own_tid || futex->value == (WORD_HAS_WAITERS | own->own_tid);
	/* The waiters of a lock take it in turn, so each goes on to wake one other. */
	bool hands_over = waited_here && futex->value && own->blame.value == futex->value &&
			  (READ_ONCE(registers[REGISTER_OPERATION]) & OP_COMMAND) == OP_WAKE &&
			  (uint32_t)READ_ONCE(registers[REGISTER_VALUE]) == 1;

	if (verdict_on(futex->site) == SITE_UNKNOWN) {
		uint32_t score = score_of(futex), former = score;

		if (is_owner)
			score = SCORE_BITS;
		else if (hands_over)
			score += score < SCORE_BITS && word_is_clear(registers);
		else
			score -= score > 0;
		if (score != former)
			WRITE_ONCE(entry_of_site(futex->site)->observed, score_key(futex) | score);
	}
	if (is_owner || (hands_over && own->blame.is_of_lock))
		futex->hint = HINT_FUTEX_LOCK;
	reconsider(futex);
}
