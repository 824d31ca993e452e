/* Finds the running processes that have the names of a target. */
#pragma once

#include "collect/tasks/target.h"

/*
 * Adds their pids to the target, or fails at the first name that none has. A name is that of a
 * process or thread. Only if none is called so, it is an argv[0] or an executable.
 *
 * pxtop and the processes that it descends from, such as its shell and sudo, are left out.
 */
bool live_names_resolve(struct target *target, struct error *error);
