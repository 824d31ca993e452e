/* Sums facts. */
#include "table/facts.h"

void facts_add(struct map *facts, const struct fact *fact, struct fact_sums sums)
{
	struct fact_sums *known = map_find(facts, fact, sizeof(*fact));

	if (!known && facts->count >= FACT_LIMIT)
		return;
	if (!known) {
		known = map_obtain(facts, fact, sizeof(*fact), sizeof(*known), NULL);
		wait_object_hold(fact->object);
	}
	known->covered_ns += sums.covered_ns;
	for (size_t i = 0; i < FACT_VALUES; i++)
		known->values[i] += sums.values[i];
}

void facts_merge(struct map *facts, const struct map *others)
{
	map_for_each(const struct fact_sums, sums, others)
		facts_add(facts, fact_of(sums), *sums);
}

void facts_clear(struct map *facts)
{
	map_for_each(const struct fact_sums, sums, facts)
		wait_object_release(fact_of(sums)->object);
	map_clear(facts);
}
