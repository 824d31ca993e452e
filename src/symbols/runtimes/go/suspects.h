/*
 * Go's locks do not record their owners. The suspect is the one goroutine that is in a critical
 * section with some tie to the lock. A lock is most often a field of a type, so one tie is to be in
 * a method of the waiter's type, or else in the waiter's own function. The other is a frame that
 * points to the lock, as one with a deferred Unlock() does.
 */
#pragma once

#include "symbols/runtimes/go/go.h"

/* Sets its `holds_lock`. */
void mark_critical_sections(struct go *go, struct goroutine *goroutine);
/*
 * NULL if there is none, or if several are as likely. `others` have been marked, and may include
 * the lock's waiters. It sets their `has_tie`.
 */
const struct goroutine *find_suspect(struct go *go, const struct goroutine *waiter,
				     struct goroutine *others, size_t count);
