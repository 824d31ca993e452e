/* Walks a window of history, and has the estimator fill in the stacks that it lacks. */
#include "table/history.h"

static void visit_cells(const struct history *history, struct window window,
			struct estimator *estimator)
{
	vector_for_each(tick, &history->ticks) {
		if (!tick_lies_within(tick, window))
			continue;
		map_for_each(const struct tally, cell, &tick->cells) {
			if (!pacer_step(estimator->pacer))
				return;
			if (is_unsampled(map_key(cell), cell->sites))
				tally_merge(estimator_unsampled(estimator, map_key(cell)), cell);
			else
				estimator->visit(estimator->context, map_key(cell), cell);
		}
	}
}

/*
 * An open wait gets no user frames while its process changes its mappings. A futex's kernel frames
 * tell nothing, so it is better off with its pool's stacks, and keeps its own only if there is
 * none.
 */
static bool needs_pool(const struct span *span)
{
	const struct stack *stack = stack_resolved(span->subject.stack);

	if (span->sites && hint_is_futex(span->subject.number) && stack && stack->count)
		return stack->frames[stack->count - 1]->kernel;
	return is_unsampled(&span->subject, span->sites);
}

static void visit_spans(const struct history *history, struct window window,
			struct estimator *estimator)
{
	map_for_each(const struct span, span, &history->spans) {
		struct tally tally = { 0 };

		if (!pacer_step(estimator->pacer))
			return;
		if (!span_touches(span, window))
			continue;
		if (needs_pool(span)) {
			span_clip(span, window, estimator_unsampled(estimator, &span->subject));
			continue;
		}
		span_clip(span, window, &tally);
		estimator->visit(estimator->context, &span->subject, &tally);
		tally_free(&tally);
	}
}

static void add_samples(const struct history *history, struct window window,
			struct estimator *estimator)
{
	vector_for_each(tick, &history->ticks) {
		if (!tick_lies_within(tick, window))
			continue;
		map_for_each(const struct tally, sample, &tick->samples) {
			if (!pacer_step(estimator->pacer))
				return;
			estimator_add_sample(estimator, map_key(sample), sample);
		}
	}
}

/* For what no sample was drawn from, such as open waits that have yet to get their stacks. */
static void share_by_single_waits(const struct history *history, struct window window,
				  struct estimator *estimator)
{
	struct map spans = { 0 }; /* from a subject to the parts of its spans */

	vector_for_each(tick, &history->ticks) {
		if (!tick_lies_within(tick, window))
			continue;
		map_for_each(const struct tally, cell, &tick->cells) {
			const struct subject *subject = map_key(cell);

			if (subject->stack && cell->sites && pacer_step(estimator->pacer))
				estimator_add_sample(estimator, subject, cell);
		}
	}
	map_for_each(const struct span, span, &history->spans) {
		if (span->subject.stack && !needs_pool(span) && span_touches(span, window) &&
		    pacer_step(estimator->pacer))
			span_clip(span, window,
				  map_obtain(&spans, &span->subject, sizeof(span->subject),
					     sizeof(struct tally), NULL));
	}
	map_for_each(const struct tally, tally, &spans)
		estimator_add_sample(estimator, map_key(tally), tally);
	estimator_share(estimator);
	map_for_each(struct tally, tally, &spans)
		tally_free(tally);
	map_clear(&spans);
}

void history_estimate(const struct history *history, struct window window,
		      struct estimator *estimator)
{
	visit_cells(history, window, estimator);
	visit_spans(history, window, estimator);
	if (estimator->unsampled.count)
		add_samples(history, window, estimator);
	if (estimator_share(estimator))
		share_by_single_waits(history, window, estimator);
	estimator_finish(estimator);
}

void history_visit(const struct history *history, struct window window, cell_visitor *visit,
		   void *context, struct pacer *pacer)
{
	history_estimate(history, window,
			 &(struct estimator){ .visit = visit, .context = context, .pacer = pacer });
}
