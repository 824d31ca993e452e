/*
 * The entries of the lock view. The kind of a wait is the lock's type: the kernel's LCB_F_ flags,
 * or one of the three for futexes. Its culprit is the lock's owner.
 *
 * A futex may be a lock, or only where an idle thread is parked, as on a condition variable. Its
 * kind is a guess until its stack has names, so ask lock_type_of() for the answer.
 */
#pragma once

#include "bpf/lock_pairing.h"
#include "table/entry.h"

/* The key's kind says which one applies. */
struct lock_key {
	union {
		uint64_t futex_address; /* in the waiter's process */
		uint64_t container; /* the pid, inode or CPU that a named kernel lock is part of */
	};
};

extern const struct entry_type lock_entries;

struct lock_key lock_key_of(const struct key *key);
void lock_key_set(struct key *key, struct lock_key own);

static inline bool is_futex_kind(uint32_t kind)
{
	return kind == LOCK_FUTEX || kind == LOCK_PARKED || kind == LOCK_FUTEX_WAIT;
}

struct cause lock_cause(const struct key *wait);
/* Its kind. For a futex, the stacks decide whether that is a lock, a parked thread or neither. */
uint32_t lock_type_of(const struct key *wait);
