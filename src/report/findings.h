/*
 * A finding is one sentence on what held threads up in a window. Each view makes its own, in the
 * findings.c of its folder or in what its `rows.find` names. query.h gathers them.
 */
#pragma once

#include "dataset/view.h"

#define FINDING_LIMIT 10

struct finding {
	/* The row with the evidence is that of `key`, in this view and grouping. */
	const struct view *view;
	const char *grouping;
	struct key key; /* it has references to the stacks */
	uint64_t total_ns;
	bool is_deadlock;
	bool is_of_running; /* and not of waiting, so that its time counts for less */
	bool is_estimated;  /* its time, its threads or its culprit rest on samples */
	char *text;	    /* untrusted */
};

/* All zeroes is none. */
struct findings {
	VECTOR(struct finding) list;
	size_t deadlocks;	       /* also those for which the list had no room */
	bool has_searched[VIEW_LIMIT]; /* views that need not be asked again */
};

/* Copies the text, and takes references to the key's stacks. */
void findings_add(struct findings *findings, struct finding finding, const struct buffer *text);
/* Puts deadlocks first and then the largest, and keeps FINDING_LIMIT. */
void findings_rank(struct findings *findings);
void findings_free(struct findings *findings);
