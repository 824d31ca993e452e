/*
 * Tells from a function's code whether it holds a lock at one of its calls. It does if the last
 * call on a lock before that line takes one, or if the next lets one go. The second rule sees past
 * an early return, and the first covers a deferred Unlock().
 */
#pragma once

#include "symbols/runtimes/go/go.h"

/* The return address is one in the file. */
bool is_in_critical_section(struct go *go, uint64_t return_address);
void critical_sections_clear(struct go *go);
