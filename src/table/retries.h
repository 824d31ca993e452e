/*
 * A wait for a lock may time out and be retried at once, as PostgreSQL does to look for a deadlock.
 * To the program these attempts are one wait, and the timer is not what it waited for.
 */
#pragma once

#include "base/units.h"
#include "table/history.h"

#define LEAST_TIMEOUT_NS (50 * NS_PER_MS)     /* shorter attempts stay apart */
#define RETRY_GAP_NS (20 * NS_PER_MS)	      /* the longest between two attempts */
#define RETRY_PATIENCE_NS (3 * NS_PER_SECOND) /* for which a time-out stays an open wait */

static inline bool awaits_lock(const struct history *history, const struct key *wait)
{
	return entry_cause(history->type, wait).reason == REASON_LOCK;
}

/* Links each open wait to the attempt that it retries, once both stacks have names. */
void history_join_retries(struct history *history);
