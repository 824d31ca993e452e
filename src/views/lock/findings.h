/* The findings of the lock view. views/offcpu/findings.h asks for them. */
#pragma once

#include "causes/graph.h"
#include "views/lock/chains.h"

/* For chains_build(). */
struct entry_observer lock_survey_observer(struct survey *survey);
void lock_survey_finish(struct survey *survey, const struct chains *chains,
			const struct graph *graph);
/*
 * While a lock's call site passes for a condition variable's, only the offcpu view has its waits.
 * This makes their findings, from `first` on, symptoms of the lock view's for the same caller.
 */
void lock_adopt_hidden_waits(struct findings *findings, size_t first);
