/* The findings of the lock view. views/offcpu/findings.h asks for them. */
#pragma once

#include "causes/graph.h"
#include "views/lock/chains.h"

/* For chains_build(). */
struct entry_observer lock_survey_observer(struct survey *survey);
void lock_survey_finish(struct survey *survey, const struct chains *chains,
			const struct graph *graph);
