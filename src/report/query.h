/*
 * This directory turns a data set into what people read, for the screen and the batch formats
 * alike.
 *
 * A query takes a window of one view's history and the user's display settings (display.h), and
 * gives a table. findings.h and survey.h pick out what matters most. The other files describe one
 * row: as call paths, as labels, as details, or in a few words. Each asks the view for what is
 * particular to it.
 */
#pragma once

#include "report/display.h"
#include "report/findings.h"

struct view_query {
	const struct dataset *dataset;
	const struct display *display;
	const struct view *view;
	struct window window; /* only the whole ticks in it count */
	uint32_t fields;      /* enum key_field bits to group by */
	bool lists_open;      /* waits that are still open are direct events too */
	/* May be NULL. With a view that shows findings, it is filled in along with the table. */
	struct findings *findings;
};

/* The caller frees the table and the findings before the data set. */
void query_table(const struct view_query *asked, struct table *table);
/* Fills in what one row of such a table has in each point's window. */
void query_trend(const struct view_query *asked, const struct row_key *key, trend *points);
/* Asks every view for its findings in the window, and gives the verdict. */
void query_findings(const struct dataset *dataset, const struct display *display,
		    struct window window, struct findings *findings);
