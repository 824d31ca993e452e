/* One row's share of each of a run of windows. */
#include "table/trend.h"

#include "base/pacer.h"

/* The state for one point of the trend. */
struct measurement {
	struct estimator estimator;
	const struct query *query;
	const struct row_key *key;
	entry_measure *amount_of;
	struct trend_point *point;
};

static void measure(void *context, const struct key *key, const struct stats *stats)
{
	struct measurement *measurement = context;

	if (query_counts_in(measurement->query, key, measurement->key))
		measurement->point->amount += measurement->amount_of(key, stats);
}

static bool is_of_process(const struct row_key *row_key, const struct key *key)
{
	return !row_key->pid || row_key->pid == key->pid;
}

/* Passes over most keys before the estimator or the query spends anything on them. */
static bool is_of_thread(const struct row_key *row_key, const struct key *key)
{
	return is_of_process(row_key, key) && (!row_key->tid || row_key->tid == key->tid);
}

static void add(struct measurement *measurement, const struct key *key, const struct stats *stats)
{
	if (is_unsampled(key, stats->sites))
		stats_merge(estimator_unsampled(&measurement->estimator, key), stats);
	else
		measure(measurement, key, stats);
}

static void add_tick(struct measurement *measurement, const struct tick *tick)
{
	map_for_each(const struct stats, entry, &tick->entries) {
		if (!pacer_step())
			return;
		if (is_of_thread(measurement->key, map_key(entry)))
			add(measurement, map_key(entry), entry);
	}
	map_for_each(const struct stats, sample, &tick->samples) {
		if (is_of_process(measurement->key, map_key(sample)))
			estimator_add_sample(&measurement->estimator, map_key(sample), sample);
	}
}

static void add_open_wait(struct measurement *measurement, const struct open_wait *open_wait)
{
	struct stats part = { 0 };

	if (open_wait_clip(open_wait, measurement->point->window, &part))
		add(measurement, &open_wait->key, &part);
	stats_free(&part);
}

void trend_fill(trend *points, const struct query *query, const struct row_key *key,
		entry_measure *amount_of)
{
	const struct history *history = query->history;
	scoped_free struct measurement *measurements =
		must_reallocarray(NULL, MAX(points->count, 1), sizeof(*measurements));

	for (size_t i = 0; i < points->count; i++)
		measurements[i] = (struct measurement){
			.estimator = { .type = history->type,
				       .visit = measure,
				       .context = &measurements[i],
				       .ignored_fields =
					       query->fields & (BY_TID | BY_CULPRIT) ? 0 : BY_TID,
				       .histogram_limit = 1 },
			.query = query,
			.key = key,
			.amount_of = amount_of,
			.point = &points->items[i],
		};
	if (query->walk) {
		for (size_t i = 0; i < points->count; i++)
			query->walk(query->walk_context, points->items[i].window,
				    measurements[i].estimator);
		return;
	}
	vector_for_each(tick, &history->ticks) {
		size_t after = vector_count_up_to(points, tick->start_ns);

		if (after && tick_lies_within(tick, points->items[after - 1].window))
			add_tick(&measurements[after - 1], tick);
	}
	map_for_each(const struct open_wait, open_wait, &history->open_waits) {
		if (!pacer_step())
			break;
		if (!is_of_thread(key, &open_wait->key) ||
		    (!is_unsampled(&open_wait->key, open_wait->sites) &&
		     !query_counts_in(query, &open_wait->key, key)))
			continue;
		for (size_t i = 0; i < points->count; i++)
			add_open_wait(&measurements[i], open_wait);
	}
	for (size_t i = 0; i < points->count; i++) {
		estimator_share(&measurements[i].estimator);
		estimator_finish(&measurements[i].estimator);
	}
}
