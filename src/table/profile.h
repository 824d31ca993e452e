/*
 * What a profile has beside its rows' own time: for each function the time of its callees, and for
 * each row its hottest source lines. Both are summed by frame while the table is built, and given
 * to the rows at its end.
 */
#pragma once

#include "table/table.h"

#define HOT_LINE_LIMIT 10

/* To begin one, set the first two and zero the rest. It borrows stacks until profile_finish(). */
struct profile {
	struct table *table;
	uint32_t fields;
	struct map by_frame;
	uint64_t entries;
};

/*
 * Takes an entry that has been counted in this row. If the rows are of functions, each caller gets
 * one too.
 */
void profile_add(struct profile *profile, struct row *row, const struct key *key,
		 const struct stats *stats);
void profile_finish(struct profile *profile);
