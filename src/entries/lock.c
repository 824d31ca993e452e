/* The entries of the lock view. */
#include "entries/lock.h"

#include <string.h>

#include "bpf/scheduler.h"
#include "entries/cause.h"

_Static_assert(sizeof(struct lock_key) <= sizeof(((struct key *)NULL)->own), "it must fit");

struct lock_key lock_key_of(const struct key *key)
{
	struct lock_key own;

	memcpy(&own, &key->own, sizeof(own));
	return own;
}

void lock_key_set(struct key *key, struct lock_key own)
{
	memcpy(&key->own, &own, sizeof(own));
}

/* A key that has been downsampled keeps its kind, and not its hint. */
static uint32_t hint_of_futex(const struct key *wait)
{
	if (wait->hint)
		return wait->hint;
	if (wait->kind == LOCK_FUTEX)
		return HINT_FUTEX_LOCK;
	return wait->kind == LOCK_PARKED ? HINT_PARKED : HINT_FUTEX;
}

struct cause lock_cause(const struct key *wait)
{
	if (!is_futex_kind(wait->kind))
		return (struct cause){ .reason = REASON_LOCK };
	return cause_of_wait(wait, STATE_SLEEPING, hint_of_futex(wait));
}

uint32_t lock_type_of(const struct key *wait)
{
	if (!is_futex_kind(wait->kind))
		return wait->kind;

	enum reason reason = lock_cause(wait).reason;

	if (reason == REASON_LOCK)
		return LOCK_FUTEX;
	return reason == REASON_FUTEX ? LOCK_FUTEX_UNKNOWN : LOCK_PARKED;
}

/* Kernel locks are told apart by their kind alone. */
static uint32_t counter(const struct key *wait)
{
	return is_futex_kind(wait->kind) ? wait_class(STATE_SLEEPING, wait->hint) : 0;
}

/* More may be learnt of a futex while its thread waits. */
static void update(struct key *known, const struct key *report)
{
	if (known->hint == HINT_FUTEX && hint_is_futex(report->hint)) {
		known->hint = report->hint;
		known->kind = report->kind;
	}
}

/*
 * The stacks are about to go, so the kind must keep what they showed. Otherwise a parked thread
 * would become contention.
 */
static void downsample(const struct key *key, struct key *rest)
{
	rest->kind = lock_type_of(key);
	rest->hint = HINT_NONE;
}

const struct entry_type lock_entries = {
	.cause = lock_cause,
	.counter = counter,
	.update = update,
	.downsample = downsample,
};
