/* The arguments of a blocked futex call, and the words of glibc's locks. */
#pragma once

#include "wait_record.h"

/* <linux/futex.h>'s FUTEX_WAIT and so on, under names that do not clash with it in user space. */
#define OP_WAIT 0
#define OP_WAKE 1
#define OP_LOCK_PI 6
#define OP_WAIT_BITSET 9
#define OP_WAIT_REQUEUE_PI 11
#define OP_LOCK_PI2 13
#define OP_COMMAND 0x7f
#define OP_PRIVATE 0x80
#define OP_REALTIME 0x100
/* Its FUTEX_WAITERS and FUTEX_TID_MASK. */
#define FUTEX_WORD_WAITERS 0x80000000
#define FUTEX_WORD_TID 0x3fffffff

struct futex_call {
	uint64_t address;
	uint32_t operation, value;
	bool is_timed;
};

/* Indexes of the 32-bit words in pthread_mutex_t and pthread_rwlock_t, in 64-bit glibc. */
enum lock_word {
	MUTEX_DEPTH = 1,
	MUTEX_OWNER = 2,
	MUTEX_USERS = 3,
	MUTEX_KIND = 4,
	RWLOCK_READERS = 0,
	RWLOCK_PHASE = 2,
	RWLOCK_WRITERS = 3,
	RWLOCK_PADDING = 4, /* two words */
	RWLOCK_WRITER = 6,
	LOCK_WORDS = 8,
};

SHARED_INLINE bool inherits_priority(const struct futex_call *call)
{
	return (call->operation & OP_COMMAND) == OP_LOCK_PI ||
	       (call->operation & OP_COMMAND) == OP_LOCK_PI2;
}

/* glibc's readers queue on the lock's own first word if it prefers writers. */
SHARED_INLINE bool awaits_turn_to_read(const struct futex_call *call)
{
	return (call->value & 7) == 6 && (call->operation & OP_PRIVATE) &&
	       (call->operation & OP_COMMAND) == OP_WAIT_BITSET;
}

/*
 * Mutexes and condition variables both use FUTEX_WAIT and FUTEX_WAIT_BITSET. Only the
 * priority-inheriting operations tell which of the two a futex is.
 */
SHARED_INLINE enum wait_hint hint_of_operation(const struct futex_call *call)
{
	uint32_t command = call->operation & OP_COMMAND;

	if (inherits_priority(call))
		return HINT_PI_FUTEX;
	if (command == OP_WAIT_REQUEUE_PI)
		return HINT_PARKED;
	return command == OP_WAIT || command == OP_WAIT_BITSET ? HINT_FUTEX : HINT_NONE;
}

/* Whether the words around it are worth reading. glibc's locks wait on no other values. */
SHARED_INLINE bool may_be_glibc_lock(const struct futex_call *call)
{
	return inherits_priority(call) || call->value == 2 || call->value == 3 ||
	       awaits_turn_to_read(call) || (call->value & FUTEX_WORD_WAITERS);
}

/* Where a glibc rwlock would begin, if this is a wait on one of its words; or else 0. */
SHARED_INLINE uint64_t rwlock_start(const struct futex_call *call)
{
	if ((call->operation & OP_COMMAND) != OP_WAIT_BITSET ||
	    !((call->operation & OP_REALTIME) || call->is_timed) ||
	    (call->value & FUTEX_WORD_WAITERS))
		return 0;
	if (awaits_turn_to_read(call))
		return call->address;
	return call->address -
	       sizeof(uint32_t) * (call->address % 8 ? RWLOCK_WRITERS : RWLOCK_PHASE);
}

/* The test of the padding rules out a mutex with a timed wait, whose fields would lie there. */
SHARED_INLINE bool is_rwlock(const uint32_t *words)
{
	return words[RWLOCK_READERS] && words[RWLOCK_PHASE] <= 3 && words[RWLOCK_WRITERS] <= 3 &&
	       !words[RWLOCK_PADDING] && !words[RWLOCK_PADDING + 1];
}

SHARED_INLINE bool is_mutex(const uint32_t *words)
{
	return words[MUTEX_USERS] && words[MUTEX_USERS] <= UINT16_MAX &&
	       words[MUTEX_KIND] < 0x400 && !(words[MUTEX_KIND] & 0xc) &&
	       (!words[MUTEX_DEPTH] || words[MUTEX_KIND]) && words[MUTEX_OWNER] <= FUTEX_WORD_TID;
}
