/* What a key of the lock view says about its lock. */
#pragma once

#include "dataset/view.h"
#include "entries/lock.h"

extern const struct kind_name lock_types[];

/* Applies what the stacks say of a futex: its type, which lock it stands for, and its owner. */
void lock_interpret(struct key *wait);
/* Whether one function asked for the lock in both. */
bool lock_has_same_caller(struct stack *one, struct stack *other);
/* Of an interpreted key: whether it is contention, and not some other use of a futex. */
bool lock_is_contended(const struct key *wait);
/* A file's lock is not: a process holds it, and the wait graph follows that. */
bool lock_is_in_chains(const struct key *wait);
const char *lock_type_name(uint32_t kind);
/* In the kernel, or in the waiter's process. */
uint64_t lock_address(const struct key *wait);
/* Appends "pid 812", "inode 77" or "cpu 3". Returns false if the lock is inside no such thing. */
bool lock_describe_container(const struct key *wait, struct buffer *out);

/* Of an interpreted key. */
bool lock_is_selected(const struct selection *selection, const struct key *wait);
/* What it is to a programmer, such as "mutex" or "malloc", whoever implements it. */
const char *lock_kind_name(const struct key *wait);
