/*
 * Finds the long turns of event loops among the timer's samples. Python's and Node's loops count
 * their turns. In a native loop, a turn is taken to last while the thread neither blocks nor is
 * seen in a system call of the kind that serves clients.
 */
#pragma once

#include "views/offcpu/usual.h"

/* All zeroes is empty. */
struct turn_search {
	struct map by_tid;
};

/* These two append the long turns that have ended. A thread's samples must come in order. */
void turns_see_run(struct turn_search *search, const struct logged_run *run, episode_list *ended);
/* Ends the turns that have had no sample since that time. */
void turns_end_silent(struct turn_search *search, uint64_t since_ns, episode_list *ended);
void turns_clear(struct turn_search *search);
