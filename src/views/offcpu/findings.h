/* Threads that stalled, waited for a CPU, or had theirs stolen by a hypervisor. */
#pragma once

#include "report/survey.h"

void offcpu_find(const struct view_query *asked);

/* The same in two steps, for a caller that walks offcpu's history anyway. */
struct entry_observer offcpu_survey_observer(struct survey *survey);
void offcpu_survey_finish(struct survey *survey);
