/* The trend of a row: how much it has in each of a run of windows. */
#pragma once

#include "table/table.h"

struct trend_point {
	struct window window;
	uint64_t amount;
};

/* The windows are in order, and each is made of whole ticks. */
typedef VECTOR(struct trend_point) trend;

/* Adds to each point what the query's row of that key has there. The query's window is unused. */
void trend_fill(trend *points, const struct query *query, const struct row_key *key,
		entry_measure *amount_of);
