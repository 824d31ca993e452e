/* Finds the cycles among the waits for locks that are open. */
#pragma once

#include "table/history.h"

/* Sets the `cycle` of each open wait that is in one. The owners must be those seen at this tick. */
void history_mark_deadlocks(struct history *locks, uint64_t tick_ns);
