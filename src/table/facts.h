/*
 * A fact is something that was measured beside a tick's waits, and that may explain them: a limit
 * and how often it was reached, or who was at the other end of a socket. Facts are joined, aged and
 * recorded with their tick. entries/facts.h has their kinds.
 */
#pragma once

#include "table/wait_object.h"

#define FACT_LIMIT 2048 /* in one tick. Those that come later are dropped */
#define FACT_VALUES 4

/* A thread, or with a tid of 0, a process. All zeroes is nobody. */
struct party {
	uint32_t pid, tid;
	char comm[COMM_SIZE], process[COMM_SIZE];
};

/* Compared as bytes. Each kind uses only some of the fields, and leaves the others zero. */
struct fact {
	uint32_t kind, detail;
	struct party subject, other;
	struct wait_object *object;
	const char *name, *file, *device; /* interned; NULL or "" for none */
	uint64_t limit, period;
};

/* They all add up from tick to tick. */
struct fact_sums {
	uint64_t covered_ns; /* the time over which the values were measured */
	uint64_t values[FACT_VALUES];
};

/* `facts` is a map from struct fact to struct fact_sums. It holds the facts' objects. */

/* Returns false if there was no room. */
bool facts_add(struct map *facts, const struct fact *fact, struct fact_sums sums);
void facts_merge(struct map *facts, const struct map *others, size_t limit);
void facts_trim(struct map *facts, size_t limit);
void facts_clear(struct map *facts);

static inline const struct fact *fact_of(const struct fact_sums *sums)
{
	return map_key(sums);
}
