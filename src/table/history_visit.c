/* Walks a window of history, and has the estimator fill in the stacks that it lacks. */
#include "table/history.h"

#include "base/pacer.h"

#define WINDOW_FACT_LIMIT ((size_t)8 * FACT_LIMIT)

static void visit_entries(const struct history *history, struct window window,
			  struct estimator *estimator)
{
	vector_for_each(tick, &history->ticks) {
		if (!tick_lies_within(tick, window))
			continue;
		map_for_each(const struct stats, entry, &tick->entries) {
			if (!pacer_step())
				return;
			if (is_unsampled(map_key(entry), entry->sites))
				stats_merge(estimator_unsampled(estimator, map_key(entry)), entry);
			else
				estimator->visit(estimator->context, map_key(entry), entry);
		}
	}
}

/*
 * An open wait gets no user frames while its process changes its mappings. The kernel frames of a
 * futex wait are all alike, so it is better off with its pool's stacks. It keeps its own only if it
 * finds no pool.
 */
static bool needs_pool(const struct open_wait *open_wait)
{
	const struct stack *stack = stack_resolved(open_wait->key.stack);

	if (open_wait->sites && hint_is_futex(open_wait->key.hint) && stack && stack->count)
		return stack->frames[stack->count - 1]->kernel;
	return is_unsampled(&open_wait->key, open_wait->sites);
}

static void visit_open_waits(const struct history *history, struct window window,
			     struct estimator *estimator)
{
	map_for_each(const struct open_wait, open_wait, &history->open_waits) {
		struct stats stats = { 0 };

		if (!pacer_step())
			return;
		if (!open_wait_touches(open_wait, window))
			continue;
		if (needs_pool(open_wait)) {
			open_wait_clip(open_wait, window,
				       estimator_unsampled(estimator, &open_wait->key));
			continue;
		}
		open_wait_clip(open_wait, window, &stats);
		estimator->visit(estimator->context, &open_wait->key, &stats);
		stats_free(&stats);
	}
}

static void add_samples(const struct history *history, struct window window,
			struct estimator *estimator)
{
	vector_for_each(tick, &history->ticks) {
		if (!tick_lies_within(tick, window))
			continue;
		map_for_each(const struct stats, sample, &tick->samples) {
			if (!pacer_step())
				return;
			estimator_add_sample(estimator, map_key(sample), sample);
		}
	}
}

/*
 * The second round, for recipients that found no donor, such as open waits that have yet to get
 * their stacks. Any wait that has a stack now serves as a sample, with no weight but its own.
 */
static void estimate_from_unweighted_waits(const struct history *history, struct window window,
					   struct estimator *estimator)
{
	struct map open_waits = { 0 }; /* from struct key to struct stats */

	vector_for_each(tick, &history->ticks) {
		if (!tick_lies_within(tick, window))
			continue;
		map_for_each(const struct stats, entry, &tick->entries) {
			const struct key *key = map_key(entry);

			if (key->stack && entry->sites && pacer_step())
				estimator_add_sample(estimator, key, entry);
		}
	}
	map_for_each(const struct open_wait, open_wait, &history->open_waits) {
		if (open_wait->key.stack && !needs_pool(open_wait) &&
		    open_wait_touches(open_wait, window) && pacer_step())
			open_wait_clip(open_wait, window,
				       map_obtain(&open_waits, &open_wait->key,
						  sizeof(open_wait->key), sizeof(struct stats),
						  NULL));
	}
	map_for_each(const struct stats, stats, &open_waits)
		estimator_add_sample(estimator, map_key(stats), stats);
	estimator_share(estimator);
	map_for_each(struct stats, stats, &open_waits)
		stats_free(stats);
	map_clear(&open_waits);
}

void history_estimate(const struct history *history, struct window window,
		      struct estimator *estimator)
{
	estimator->type = history->type;
	visit_entries(history, window, estimator);
	visit_open_waits(history, window, estimator);
	if (estimator->unsampled.count)
		add_samples(history, window, estimator);
	if (estimator_share(estimator))
		estimate_from_unweighted_waits(history, window, estimator);
	estimator_finish(estimator);
}

void history_visit(const struct history *history, struct window window, entry_visitor *visit,
		   void *context)
{
	history_estimate(history, window,
			 &(struct estimator){ .visit = visit, .context = context });
}

void history_sum_facts(const struct history *history, struct window window, struct map *facts)
{
	/* The latest first, in case there is no room for all. */
	for (size_t i = history->ticks.count; i--;) {
		if (tick_lies_within(&history->ticks.items[i], window))
			facts_merge(facts, &history->ticks.items[i].facts, WINDOW_FACT_LIMIT);
	}
}
