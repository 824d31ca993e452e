/*
 * Chooses a store's entries by the names of a target. In the weeks of a store a program has many
 * pids, and a pid many programs. So unlike a recording's, its names are not turned into pids.
 */
#pragma once

#include "collect/tasks/name_index.h"

/* Set the target, and zero the rest. Play the store once to learn, and then call _resolve(). */
struct stored_names {
	const struct target *target;
	bool is_resolved;
	struct name_index index; /* while it learns */
	struct map processes;	 /* that have a thread with one of the names */
};

/* Whether a thread is of a process that is named. While it learns, none is. */
bool stored_names_choose(struct stored_names *names, const struct party *thread);
/* Counts the processes of each of the target's names, or fails at the first that has none. */
bool stored_names_resolve(struct stored_names *names, struct error *error);
void stored_names_free(struct stored_names *names);
