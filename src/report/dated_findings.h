/* Puts the data set's dated findings (table/finding_log.h) among those of a window. */
#pragma once

#include "report/query.h"

/* The window's own must have been ranked. */
void dated_findings_add(const struct view_query *asked);

enum date_style {
	WITH_DATE,
	WITH_DATE_UNLESS_TODAY,
};

/* Appends its whole sentence: when, what, what is usual, and how often. */
void dated_finding_describe(const struct finding *finding, enum date_style style,
			    struct buffer *out);
/* Of its occurrences that touch the window. */
uint64_t dated_finding_total_ns(const struct finding *stall, struct window window);
