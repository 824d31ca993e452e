/*
 * Most findings are made anew for each window that is queried. A *dated* one was made once, while
 * pxtop was capturing, and is kept with its time: a stall, or in a store, a finding as it first
 * appeared. Its text says what happened, and a query adds when and how often.
 */
#pragma once

#include "table/finding.h"

/* All zeroes is empty. The findings refer to no stack, object or name, and may outlive those. */
struct finding_log {
	VECTOR(struct finding) list;
	size_t occurrences; /* in all of them */
};

/*
 * Takes over the finding, which must have an occurrence. In a long log, it joins the repeats, and
 * then drops the oldest.
 */
void finding_log_add(struct finding_log *log, struct finding finding);
/* Leaves one finding for each cause, which tells of the last of its occurrences. */
void finding_log_join_repeats(struct finding_log *log);
/* Drops the findings whose last occurrence was before that time. */
void finding_log_forget(struct finding_log *log, uint64_t until_ns);
void finding_log_clear(struct finding_log *log);
