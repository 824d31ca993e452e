/*
 * runtime.allgs is the slice of all goroutines. A stripped program has no symbol for it, so it is
 * sought among the program's variables.
 */
#pragma once

#include "symbols/runtimes/go/go.h"

struct go_slice {
	uint64_t items, length, capacity;
};

/*
 * Sets `all_goroutines`, if it is 0. The program may not have started yet, so a search that fails
 * is repeated at the next few calls, and then the user is told. While the collector runs it has a
 * copy of the slice, which it later empties: set `all_goroutines` to 0 again if that is seen.
 */
bool find_all_goroutines(struct go *go);
