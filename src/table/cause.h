/* Why a thread was off the CPU, from its state, what the kernel hinted, and its stack. */
#pragma once

#include "bpf/lock_pairing.h"
#include "bpf/scheduler.h"
#include "table/key.h"

/* Kinds of the offcpu history beside the states. The entries of the second hold no waits. */
#define STATE_UNKNOWN WAIT_STATES
#define KIND_ON_CPU (WAIT_STATES + 1)

struct cause {
	enum reason reason;
	bool is_idle;
	bool is_queued; /* the lock is not where the futex is */
};

/* A key of offcpu has its hint as its number. Its stacks may be NULL or pending. */
struct cause cause_of_wait(const struct key *wait);
/* The same for a futex of the lock view, whose kind is no state. */
struct cause cause_of_futex(const struct key *wait);
/* Whether the cause might be another without the stack of its waker. */
bool waker_tells_cause(const struct key *wait);
/* The owner must have waited. */
struct cause cause_of_hold(const struct culprit *owner);

static inline bool is_futex_kind(uint32_t kind)
{
	return kind == LOCK_FUTEX || kind == LOCK_PARKED || kind == LOCK_FUTEX_WAIT;
}

/* The type of a key of the lock view, once its stacks have had their say on a futex. */
uint32_t lock_kind(const struct key *wait);
