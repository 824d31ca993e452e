/*
 * Pairs contention_begin with contention_end. Waits can nest, since an interrupt may contend while
 * its task does, and the kernel skips a hook that is already running on that CPU.
 */
#pragma once

#include <stddef.h>

#include "collector.h"

/* The kernel's LCB_F_ flags. */
#define LOCK_SPIN 0x1
#define LOCK_READ 0x2
#define LOCK_WRITE 0x4
#define LOCK_RT 0x8
#define LOCK_PERCPU 0x10
#define LOCK_MUTEX 0x20
#define LOCK_TYPES 0x40
/* lock_type() never gives these, so they are free for the waits of applications. */
#define LOCK_FUTEX 0x30
#define LOCK_PARKED 0x32
#define LOCK_FUTEX_UNKNOWN 0x34 /* of unknown kind */
#define LOCK_FILE 0x36
#define LOCK_GOROUTINE 0x38 /* one of Go's, for which no thread waits */

#define LOCK_INNER 0x1 /* in `open`: this wait is part of another */
#define LOCK_NESTING 4 /* task, softirq, hard interrupt and NMI */

struct lock_wait {
	uint64_t address; /* 0 while the slot is free */
	uint64_t open;
	/*
	 * A value of the caller's choosing that cannot change during one wait. If it has changed,
	 * the wait's end was skipped and the entry is stale.
	 */
	uint64_t generation;
	uint64_t flags; /* of the latest begin */
};

/* Each CPU has one for spinning waits, and each task one for those that may sleep. */
struct lock_waits {
	struct lock_wait slots[LOCK_NESTING];
};

/* A mutex reports its spinning and sleeping phases apart, but they are one wait of one type. */
SHARED_INLINE uint8_t lock_type(uint64_t flags)
{
	return flags & LOCK_MUTEX ? LOCK_MUTEX : flags % LOCK_TYPES;
}

SHARED_INLINE bool lock_spins(uint64_t flags)
{
	return lock_type(flags) & LOCK_SPIN;
}

/* A reader-writer lock queues its waiters on a lock inside itself, which is traced as well. */
SHARED_INLINE bool is_queue_of(const struct lock_wait *outer, uint64_t address)
{
	return (outer->flags & (LOCK_READ | LOCK_WRITE)) &&
	       (outer->flags & (LOCK_SPIN | LOCK_RT)) && address - outer->address <= 8;
}

/*
 * Returns the slot in which the caller starts a wait, or NULL if this begin continues one.
 * Begins that will never see their end are dropped and added to `unmatched`.
 */
SHARED_INLINE struct lock_wait *lock_begin(struct lock_waits *waits, uint64_t address,
					   uint32_t flags, uint64_t generation, uint64_t *unmatched)
{
	struct lock_wait *vacant = &waits->slots[LOCK_NESTING - 1];
	uint64_t inner = 0;

	for (int i = LOCK_NESTING - 1; i >= 0; i--) {
		struct lock_wait *wait = &waits->slots[i];

		if (!wait->address) {
			vacant = wait;
		} else if (wait->generation == generation && wait->address != address) {
			inner |= is_queue_of(wait, address);
		} else if (wait->generation == generation && (flags & LOCK_MUTEX) &&
			   wait->flags != flags) {
			wait->flags = flags;
			return NULL;
		} else {
			++*unmatched;
			wait->address = 0;
			wait->open = 0;
			vacant = wait;
		}
	}
	*unmatched += vacant->address != 0;
	vacant->open = inner;
	vacant->generation = generation;
	vacant->flags = flags;
	vacant->address = address;
	return vacant;
}

/* The wait that this end closes, or NULL. The caller frees the slot. */
SHARED_INLINE struct lock_wait *lock_end(struct lock_waits *waits, uint64_t address,
					 uint64_t generation)
{
	for (int i = 0; i < LOCK_NESTING; i++) {
		if (waits->slots[i].address == address && waits->slots[i].generation == generation)
			return &waits->slots[i];
	}
	return NULL;
}
