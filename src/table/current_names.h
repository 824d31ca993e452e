/* The names that threads have now, which a rename or an exec may have changed since they waited. */
#pragma once

#include "table/history.h"

/* All zeroes is empty. */
struct roster {
	struct map by_tid;
};

/* Asks for a thread, or for a process by its pid. */
void roster_want(struct roster *roster, uint32_t tid);
/* Every living thread is in offcpu's history at the end of a tick, as running or as waiting. */
void roster_fill(struct roster *roster, const struct history *waits, uint64_t tick_end_ns);
/* NULL if it was not there. */
const struct present_names *roster_find(const struct roster *roster, uint32_t tid);
void roster_clear(struct roster *roster);
