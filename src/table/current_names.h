/* The names that threads have now, which a rename or an exec may have changed since they waited. */
#pragma once

#include "table/history.h"

/* All zeroes is empty. */
struct current_names {
	struct map by_tid;
};

/* Asks for a thread, or for a process by its pid. */
void current_names_want(struct current_names *current_names, uint32_t tid);
/* The history must have every living thread at the end of a tick, as running or as waiting. */
void current_names_fill(struct current_names *current_names, const struct history *waits,
			uint64_t tick_end_ns);
/* NULL if it was not there. */
const struct task_names *current_names_find(const struct current_names *current_names,
					    uint32_t tid);
void current_names_clear(struct current_names *current_names);
