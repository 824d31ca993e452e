/*
 * The entries of the wall view, which are made of those of offcpu and cpu as a window is walked.
 * Their kind is a state. Each wait becomes up to two entries with the same stack: one until its
 * wake-up, and one from then until it ran.
 */
#pragma once

#include "report/query.h"

enum wall_state {
	WALL_RUNNING,
	WALL_RUNNABLE,
	WALL_BLOCKED,
};

struct cause wall_cause(const struct key *key);
void wall_walk(const struct view_query *asked, struct window window, struct estimator how);
