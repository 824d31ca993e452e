/* Finds the processes of a recording that have the names of a target. */
#pragma once

#include "collect/tasks/target.h"
#include "recording/recording.h"

/*
 * Adds the pid of each process that had such a name at any time, or had a thread that did. It fails
 * at the first name that none had. Call it before the recording is played.
 */
bool recorded_names_resolve(struct recording *recording, struct target *target,
			    struct error *error);
