/* The locks that threads waited for longest, and deadlocks. */
#pragma once

#include "report/survey.h"
#include "views/lock/chains.h"

void lock_find(const struct view_query *asked);

/* The same in two steps, for a caller that builds the chains anyway, with this observer. */
struct entry_observer lock_survey_observer(struct survey *survey);
void lock_survey_finish(struct survey *survey, const struct chains *chains);
