/* One row's share of each of a run of windows. */
#include "table/trend.h"

/* Of one point. */
struct measurement {
	struct estimator estimator;
	const struct query *query;
	const struct row_key *key;
	cell_measure *amount_of;
	struct trend_point *point;
};

static void measure(void *context, const struct subject *subject, const struct tally *tally)
{
	struct measurement *measurement = context;

	if (query_counts_in(measurement->query, subject, measurement->key))
		measurement->point->amount += measurement->amount_of(subject, tally);
}

static bool is_of_process(const struct row_key *key, const struct subject *subject)
{
	return !key->subject.pid || key->subject.pid == subject->pid;
}

/* Passes over most subjects before the estimator or the query spends anything on them. */
static bool is_of_thread(const struct row_key *key, const struct subject *subject)
{
	return is_of_process(key, subject) &&
	       (!key->subject.tid || key->subject.tid == subject->tid);
}

static void add(struct measurement *measurement, const struct subject *subject,
		const struct tally *tally)
{
	if (is_unsampled(subject, tally->sites))
		tally_merge(estimator_unsampled(&measurement->estimator, subject), tally);
	else
		measure(measurement, subject, tally);
}

static void add_tick(struct measurement *measurement, const struct tick *tick)
{
	map_for_each(const struct tally, cell, &tick->cells) {
		if (!pacer_step(measurement->query->pacer))
			return;
		if (is_of_thread(measurement->key, map_key(cell)))
			add(measurement, map_key(cell), cell);
	}
	map_for_each(const struct tally, sample, &tick->samples) {
		if (is_of_process(measurement->key, map_key(sample)))
			estimator_add_sample(&measurement->estimator, map_key(sample), sample);
	}
}

static void add_span(struct measurement *measurement, const struct span *span)
{
	struct tally part = { 0 };

	if (span_clip(span, measurement->point->window, &part))
		add(measurement, &span->subject, &part);
	tally_free(&part);
}

void trend_fill(trend *points, const struct history *history, const struct query *query,
		const struct row_key *key, cell_measure *amount_of)
{
	scoped_free struct measurement *measurements =
		must_reallocarray(NULL, MAX(points->count, 1), sizeof(*measurements));

	for (size_t i = 0; i < points->count; i++)
		measurements[i] = (struct measurement){
			.estimator = { .visit = measure,
				       .context = &measurements[i],
				       .pacer = query->pacer,
				       .ignored_fields =
					       query->fields & (BY_TID | BY_CULPRIT) ? 0 : BY_TID,
				       .histogram_limit = 1 },
			.query = query,
			.key = key,
			.amount_of = amount_of,
			.point = &points->items[i],
		};
	vector_for_each(tick, &history->ticks) {
		size_t after = vector_count_up_to(points, tick->start_ns);

		if (after && tick_lies_within(tick, points->items[after - 1].window))
			add_tick(&measurements[after - 1], tick);
	}
	map_for_each(const struct span, span, &history->spans) {
		if (!pacer_step(query->pacer))
			break;
		if (!is_of_thread(key, &span->subject) ||
		    (!is_unsampled(&span->subject, span->sites) &&
		     !query_counts_in(query, &span->subject, key)))
			continue;
		for (size_t i = 0; i < points->count; i++)
			add_span(&measurements[i], span);
	}
	for (size_t i = 0; i < points->count; i++) {
		estimator_share(&measurements[i].estimator);
		estimator_finish(&measurements[i].estimator);
	}
}
