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

/* What one thread lost in a stall. */
struct stalled_thread {
	uint64_t length_ns;
	bool is_turn; /* it ran, in one turn of its event loop */
};

struct view_query {
	const struct dataset *dataset;
	const struct display *display;
	const struct view *view;
	struct window window; /* only the whole ticks in it count */
	uint32_t fields;      /* enum key_field bits to group by */
	bool lists_open;      /* waits that are still open are direct events too */
	/* May be NULL. With a view that shows findings, it is filled in along with the table. */
	struct findings *findings;
	/*
	 * NULL unless the window is one stall, which the findings are to explain. Only these are
	 * then victims. It maps a tid to its struct stalled_thread.
	 */
	const struct map *stalled;
};

/* NULL unless the query is of a stall, and the thread is one of its victims. */
static inline const struct stalled_thread *query_stalled_thread(const struct view_query *asked,
								uint32_t tid)
{
	return asked->stalled ? map_find(asked->stalled, &tid, sizeof(tid)) : NULL;
}

/* The caller frees the table and the findings before the data set. */
void query_table(const struct view_query *asked, struct table *table);
/* Fills in what one row of such a table has in each point's window. */
void query_trend(const struct view_query *asked, const struct row_key *key, trend *points);
/* Asks every view for its findings in the window, and gives the verdict. */
void query_findings(const struct dataset *dataset, const struct display *display,
		    struct window window, struct findings *findings);
