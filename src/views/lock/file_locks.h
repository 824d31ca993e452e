/*
 * Gives the lock view its waits in flock() and fcntl(). Only its object shows what a wait is for,
 * so they are copied from the offcpu view's tick, and short ones are estimated from its samples.
 */
#pragma once

#include "base/names.h"
#include "table/aggregator.h"

/* Both ticks must have their ends, and not yet be closed. */
void file_locks_copy(struct aggregator *locks, const struct aggregator *waits,
		     struct name_pool *names);
