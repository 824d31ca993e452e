/*
 * Go's locks do not record their owners. But a lock is most often a field of a type, and is held in
 * that type's methods. So the suspect is the one goroutine that is in such a method, and is not
 * waiting for the lock. For a global lock, it is the one whose stack points to the lock, as a
 * deferred Unlock() does, or that is in the waiter's own function.
 */
#pragma once

#include "symbols/runtimes/go/go.h"

/* NULL if there is none, or if several are as likely. `others` may include the lock's waiters. */
const struct goroutine *find_suspect(struct go *go, const struct goroutine *waiter,
				     const struct goroutine *others, size_t count);
