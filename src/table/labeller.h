/*
 * Chooses the key that labels each row of a table, which is its `heaviest`. A row merges entries
 * with many stacks, culprits and names, and can show only one of each. For table.c alone.
 */
#pragma once

#include "table/table.h"

/* All zeroes, with a query, is ready. */
struct labeller {
	const struct query *query;
	struct map labels;  /* from struct label_key to struct label */
	struct map weights; /* from struct weight_key to nanoseconds */
	struct map names;   /* from the row of one object to a key that has its name */
	struct culprit_poll culprits;
};

/* Call this before the entry is merged into the row. Its stacks are borrowed until the finish. */
void labeller_add(struct labeller *labeller, struct row *row, const struct key *key,
		  const struct stats *stats, enum reason reason);
/* Gives the rows their culprits and names, and frees the labeller. */
void labeller_finish(struct labeller *labeller, struct table *table);
