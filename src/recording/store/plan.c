/* Chooses among the blocks of a store. */
#include "recording/store/plan.h"

/* A plan takes the finest tier that has about so many blocks. Ticks are smaller than summaries. */
#define SUMMARY_LIMIT 100
#define TICK_LIMIT 600
/* If those are large, as on a crowded machine, it takes a coarser one that still has a few. */
#define RECORDS_LIMIT ((uint64_t)36 << 20)
#define LEAST_BLOCKS 4
/* A summary that has so little in the wanted time, as by a tick's being late, is not wanted. */
#define SLIVER_NS (500 * NS_PER_MS)

static uint64_t wanted_ns(const struct span *span, struct wall_range wanted)
{
	struct wall_range own = span_wall_range(span);

	return window_overlap_ns((struct window){ own.since_ns, own.until_ns },
				 (struct window){ wanted.since_ns, wanted.until_ns });
}

static uint64_t wanted_of_all_ns(const span_list *spans, struct wall_range wanted)
{
	uint64_t total_ns = 0;

	vector_for_each(span, spans)
		total_ns += wanted_ns(span, wanted);
	return total_ns;
}

struct planner {
	struct store *store;
	struct wall_range wanted;
	uint64_t resolution_ns;
	span_list chosen;
};

/*
 * If some of its parts are lost, a block stands in for them. But hours are no answer to a question
 * about minutes.
 */
static bool is_better_than_parts(const struct planner *planner, const struct span *span,
				 const span_list *parts)
{
	uint64_t own_ns = wanted_ns(span, planner->wanted);
	uint64_t of_parts_ns = wanted_of_all_ns(parts, planner->wanted);

	if (of_parts_ns >= own_ns)
		return false;
	return !of_parts_ns || own_ns >= window_length_ns(span->window) / 2 ||
	       span->piece->name.tier == TIER_SUMMARY;
}

static void choose(struct planner *planner, const struct span *span)
{
	uint64_t length_ns = window_length_ns(span->window);
	uint64_t own_ns = wanted_ns(span, planner->wanted);
	enum tier tier = span->piece->name.tier;
	span_list parts = { 0 };

	if (!own_ns)
		return;
	/* A short block, as at the end of a run, goes by its tier, whose threads may be summed. */
	if (tier != TIER_DETAIL &&
	    (own_ns < length_ns || tier_block_ns(tier) > planner->resolution_ns))
		store_cover(planner->store, tier - 1, span->window, &parts);
	if (!is_better_than_parts(planner, span, &parts)) {
		vector_for_each(part, &parts)
			choose(planner, part);
	} else {
		vector_push(&planner->chosen, *span);
	}
	vector_free(&parts);
}

static enum tier finest_tier_for(uint64_t total_ns)
{
	enum tier tier = TIER_DETAIL;

	while (tier + 1 < TIERS &&
	       total_ns / tier_block_ns(tier) > (tier == TIER_DETAIL ? TICK_LIMIT : SUMMARY_LIMIT))
		tier++;
	return tier;
}

static uint64_t records_size(const span_list *spans)
{
	uint64_t size = 0;

	vector_for_each(span, spans)
		size += span->piece->blocks.items[span->index].records_size;
	return size;
}

static bool is_sliver(const struct span *span, struct wall_range wanted)
{
	uint64_t own_ns = wanted_ns(span, wanted);

	return own_ns < SLIVER_NS && own_ns < window_length_ns(span->window) / 10;
}

static void drop_slivers(span_list *spans, struct wall_range wanted)
{
	if (spans->count > 1 && is_sliver(&spans->items[spans->count - 1], wanted))
		spans->count--;
	if (spans->count > 1 && is_sliver(spans->items, wanted))
		memmove(spans->items, spans->items + 1, --spans->count * sizeof(*spans->items));
}

span_list store_plan(struct store *store, struct wall_range wanted, uint64_t resolution_ns)
{
	struct planner planner = { .store = store, .wanted = wanted };
	span_list coarsest = store_coarsest_blocks(store);
	uint64_t total_ns = wanted_of_all_ns(&coarsest, wanted);

	for (enum tier tier = finest_tier_for(total_ns); tier < TIERS; tier++) {
		planner.resolution_ns = earlier_ns(resolution_ns, tier_block_ns(tier));
		planner.chosen.count = 0;
		vector_for_each(span, &coarsest)
			choose(&planner, span);
		if (records_size(&planner.chosen) <= RECORDS_LIMIT || tier + 1 == TIERS ||
		    total_ns < LEAST_BLOCKS * tier_block_ns(tier + 1))
			break;
	}
	vector_free(&coarsest);
	drop_slivers(&planner.chosen, wanted);
	return planner.chosen;
}
