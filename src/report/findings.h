/*
 * The findings of a window. Each view makes its own, in what its `rows.find` names, and causes/
 * explains those that are waits. query.h gathers them, and dated_findings.h adds the stalls.
 */
#pragma once

#include "dataset/view.h"
#include "table/finding.h"

#define FINDING_LIMIT 10

/* All zeroes is none. */
struct findings {
	VECTOR(struct finding) list;
	char *verdict;		       /* one sentence; NULL until they have been ranked */
	size_t deadlocks;	       /* also those for which the list had no room */
	bool has_searched[VIEW_LIMIT]; /* views that need not be asked again */
};

/* Takes over the finding, copies the text, and takes references to the key's stacks. */
void findings_add(struct findings *findings, struct finding finding, const struct buffer *text);
/* Puts the most important first, and keeps FINDING_LIMIT. */
void findings_rank(struct findings *findings);
/* By which they are ranked. */
double finding_weight(const struct finding *finding);
/* The first gives it. With none, a verdict that a view has given stays. */
void findings_give_verdict(struct findings *findings, struct window window);
void findings_free(struct findings *findings);
