/* Sums facts. */
#include "table/facts.h"

/* These can be many. They leave a quarter of the room to those of limits and whole processes. */
static bool is_detail(const struct fact *fact)
{
	return fact->subject.tid || fact->object;
}

static bool add_within(struct map *facts, const struct fact *fact, struct fact_sums sums,
		       size_t limit)
{
	struct fact_sums *known = map_find(facts, fact, sizeof(*fact));

	if (!known && facts->count >= (is_detail(fact) ? limit / 4 * 3 : limit))
		return false;
	if (!known) {
		known = map_obtain(facts, fact, sizeof(*fact), sizeof(*known), NULL);
		wait_object_hold(fact->object);
	}
	known->covered_ns += sums.covered_ns;
	for (size_t i = 0; i < FACT_VALUES; i++)
		known->values[i] += sums.values[i];
	return true;
}

bool facts_add(struct map *facts, const struct fact *fact, struct fact_sums sums)
{
	return add_within(facts, fact, sums, FACT_LIMIT);
}

void facts_merge(struct map *facts, const struct map *others, size_t limit)
{
	map_for_each(const struct fact_sums, sums, others)
		add_within(facts, fact_of(sums), *sums, limit);
}

void facts_trim(struct map *facts, size_t limit)
{
	struct map kept = { 0 };

	if (facts->count <= limit)
		return;
	facts_merge(&kept, facts, limit);
	facts_clear(facts);
	*facts = kept;
}

void facts_clear(struct map *facts)
{
	map_for_each(const struct fact_sums, sums, facts)
		wait_object_release(fact_of(sums)->object);
	map_clear(facts);
}
