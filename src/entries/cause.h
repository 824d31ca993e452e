/*
 * Why a thread was off the CPU. Three things tell: its task state, the hint that the BPF programs
 * took from its registers, and the rules of data/reasons that its stack or its waker's matches.
 */
#pragma once

#include "table/entry.h"

/* `state` is an enum wait_state, and `hint` an enum wait_hint. The key gives the stacks. */
struct cause cause_of_wait(const struct key *wait, uint32_t state, uint32_t hint);
/* Why a lock's owner was off the CPU while it held the lock. It must have waited. */
struct cause cause_of_hold(const struct culprit *owner);
bool cause_is_gil(struct cause cause);
