/*
 * The entries of the lock view. The kind of a wait is the lock's type: the kernel's LCB_F_ flags,
 * LOCK_FILE, LOCK_GOROUTINE, or one of the three for futexes. Its culprit is the lock's owner.
 *
 * A futex may be a lock, or only where an idle thread is parked, as on a condition variable. Its
 * kind is a guess until its stack has names, so ask lock_type_of() for the answer. That question
 * passes through these forms:
 *
 *   enum site_kind   what earlier stacks have shown of its call site, for the BPF programs to read
 *   enum wait_hint   what they conclude of one wait, from that and from the lock's own fields
 *   enum wait_class  which of a task's counters that hint sends it to
 *   enum reason      the answer: the rules that its stack matches, or else its hint (cause.h)
 *   LOCK_FUTEX...    the same answer as a kind of this view
 *
 * The owner is the first of these that is known: the one that the wake-up showed
 * (bpf/lock_owner.h), the one in the lock's owner field (collect/bpf/futexes.h), or one imputed
 * from the samples of other waiters (table/apportion.h). While a wait is open, views/lock/capture.c
 * adds where the owner is blocked.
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

#define GO_RWLOCK_NAME "sync.RWMutex"

extern const struct entry_type lock_entries;

struct lock_key lock_key_of(const struct key *key);
void lock_key_set(struct key *key, struct lock_key own);

static inline bool is_futex_kind(uint32_t kind)
{
	return kind == LOCK_FUTEX || kind == LOCK_PARKED || kind == LOCK_FUTEX_UNKNOWN;
}

struct cause lock_cause(const struct key *wait);
/* Its kind. For a futex, the stacks decide whether that is a lock, a parked thread or neither. */
uint32_t lock_type_of(const struct key *wait);

/* A thread waits for the GIL on any of several futexes, so this stands for its address. */
static inline uint64_t gil_identity(uint32_t pid)
{
	return hash_bytes(&pid, sizeof(pid), 0) >> 1 | 1;
}
