/* Divides a pool's exact figures among its samples. */
#include "table/apportion.h"

#include "base/map.h"
#include "base/pacer.h"
#include "bpf/duration_buckets.h"

/* Many threads make for few parts, so that the pieces stay near this. */
#define PIECE_LIMIT 16384
/* However many the threads, an outcome or a stack is heavy if it has this part of the time. */
#define HEAVY_OUTCOME 8
#define HEAVY_STACK 32
/* Of the histogram's, in a range of lengths whose waits may share out a count. */
#define BUCKETS_ALIKE 16

/* What a sample tells of a wait. */
struct outcome_key {
	struct stack *stack;
	uint64_t hint;
	struct culprit culprit;
};

/* The samples that tell the same. */
struct outcome {
	struct stats stats;
	struct cause cause;
	struct outcome *next; /* in its part */
	double left_ns;	      /* to be dealt out */
};

/*
 * A heavy outcome; the light outcomes of a heavy stack; or the rest of those that have one cause
 * and about one length.
 */
struct part_key {
	const struct outcome *outcome;
	const struct stack *stack;
	uint16_t reason, is_idle;
	uint32_t magnitude;
};

enum figure {
	FIGURE_BLOCKED,
	FIGURE_RUNNABLE,
	FIGURE_COUNT,
	FIGURE_CARRIED,
	FIGURE_OPEN,
	FIGURES,
};

/* Every thread has a share of every part. */
struct part {
	struct outcome *next_outcome;
	bool is_dealt; /* it has several outcomes */
	double samples, waits, total_ns;
	double shares[FIGURES];
	double owed[FIGURES];	 /* what rounding has so far kept from it */
	uint64_t given[FIGURES]; /* by the present thread */
};

struct division {
	struct map outcomes, parts;
	double sampled_ns;
	bool gives_means;
	entry_visitor *visit;
	void *context;
};

static void gather_outcomes(struct division *division, const struct pool *pool)
{
	vector_for_each(sample, &pool->samples) {
		struct key key = key_resolved(sample->key);
		struct cause cause = entry_cause(pool->type, &key);
		/* One that is pending stays so. */
		struct outcome_key told = { .stack = key.stack ? key.stack : sample->key->stack,
					    .hint = key.hint };

		if (pool->lends_culprits || cause.is_queued || key.culprit.context != CONTEXT_TASK)
			told.culprit = key.culprit;

		struct outcome *outcome = map_obtain(&division->outcomes, &told, sizeof(told),
						     sizeof(*outcome), NULL);

		outcome->cause = cause;
		stats_merge(&outcome->stats, sample->stats);
		division->sampled_ns += (double)sample->stats->total_ns;
	}
}

static struct stack *stack_of(const struct outcome *outcome)
{
	return ((const struct outcome_key *)map_key(outcome))->stack;
}

static double *time_of_stack(struct map *stacks, const struct outcome *outcome)
{
	const struct stack *stack = stack_of(outcome);

	return map_obtain(stacks, &stack, sizeof(void *), sizeof(double), NULL);
}

static void add_to_part(struct part *part, struct outcome *outcome)
{
	const struct stats *stats = &outcome->stats;
	uint64_t runnable_ns = MIN(stats->runnable_ns, stats->total_ns);

	part->is_dealt = part->next_outcome;
	outcome->next = part->next_outcome;
	part->next_outcome = outcome;
	part->samples += (double)MAX(stats->count, 1);
	part->waits += histogram_weight(&stats->histogram);
	part->total_ns += (double)stats->total_ns;
	part->shares[FIGURE_BLOCKED] += (double)(stats->total_ns - runnable_ns);
	part->shares[FIGURE_RUNNABLE] += (double)runnable_ns;
}

static void form_parts(struct division *division, size_t threads)
{
	size_t parts = PIECE_LIMIT / threads;
	double heavy_outcome_ns = division->sampled_ns / (double)MAX(parts, HEAVY_OUTCOME);
	double heavy_stack_ns = division->sampled_ns / (double)MAX(parts, HEAVY_STACK);
	struct map stacks = { 0 };

	map_for_each(const struct outcome, outcome, &division->outcomes)
		*time_of_stack(&stacks, outcome) += (double)outcome->stats.total_ns;
	map_for_each(struct outcome, outcome, &division->outcomes) {
		struct part_key key = { .reason = (uint16_t)outcome->cause.reason,
					.is_idle = outcome->cause.is_idle };

		/* Where each of a crowd was preempted is chance anyway. */
		if (key.reason == REASON_PREEMPTED && parts < HEAVY_STACK)
			key.magnitude = 0;
		else if ((double)outcome->stats.total_ns >= heavy_outcome_ns)
			key.outcome = outcome;
		else if (*time_of_stack(&stacks, outcome) >= heavy_stack_ns)
			key.stack = stack_of(outcome);
		else
			key.magnitude = duration_bucket(histogram_percentile(
						&outcome->stats.histogram, 0.5)) /
					BUCKETS_ALIKE;
		add_to_part(
			map_obtain(&division->parts, &key, sizeof(key), sizeof(struct part), NULL),
			outcome);
	}
	map_clear(&stacks);
}

static void normalise(struct division *division, enum figure figure)
{
	double sum = 0;

	map_for_each(const struct part, part, &division->parts)
		sum += part->shares[figure];
	map_for_each(struct part, part, &division->parts) {
		if (sum > 0)
			part->shares[figure] /= sum;
		else
			part->shares[figure] = 1 / (double)division->parts.count;
	}
}

static double variance_of_count(const struct part *part)
{
	return part->waits * part->waits / part->samples;
}

/*
 * A part's count is its time over the mean length of its waits. Where those do not add up to the
 * exact count, the difference goes to the parts that are least sure. These are the short waits, of
 * which one sample stands for many. To scale all alike would spoil the count of the long ones.
 */
static void weigh_counts(struct division *division, double time_scale, double exact_waits)
{
	double missing = exact_waits, variance = 0;

	map_for_each(const struct part, part, &division->parts) {
		missing -= part->waits * time_scale;
		variance += variance_of_count(part);
	}
	map_for_each(struct part, part, &division->parts) {
		double waits = part->waits * time_scale;

		if (variance > 0)
			waits += missing * variance_of_count(part) / variance;
		part->shares[FIGURE_COUNT] = MAX(waits, 0);
	}
}

static void weigh_parts(struct division *division, const struct pool *pool)
{
	double exact_ns = 0, exact_waits = 0;

	vector_for_each(entry, &pool->unsampled) {
		exact_ns += (double)entry->stats->total_ns;
		exact_waits += (double)(entry->stats->count + entry->stats->carried);
	}

	double time_scale = exact_ns / MAX(division->sampled_ns, 1);

	weigh_counts(division, time_scale, exact_waits);
	map_for_each(struct outcome, outcome, &division->outcomes)
		outcome->left_ns = (double)outcome->stats.total_ns * time_scale;
	map_for_each(struct part, part, &division->parts)
		part->shares[FIGURE_OPEN] = part->shares[FIGURE_CARRIED] = part->total_ns;
	for (enum figure figure = 0; figure < FIGURES; figure++)
		normalise(division, figure);
}

/* The whole amount is given, and what a part loses by rounding it gets from the next threads. */
static void give(struct division *division, enum figure figure, uint64_t amount)
{
	struct part *most_owed = map_first(&division->parts);
	uint64_t left = amount;

	map_for_each(struct part, part, &division->parts) {
		part->owed[figure] += (double)amount * part->shares[figure];
		part->given[figure] = left;
		if (part->owed[figure] + 0.5 < (double)left)
			part->given[figure] = (uint64_t)MAX(part->owed[figure] + 0.5, 0);
		part->owed[figure] -= (double)part->given[figure];
		left -= part->given[figure];
		if (part->owed[figure] > most_owed->owed[figure])
			most_owed = part;
	}
	most_owed->given[figure] += left;
	most_owed->owed[figure] -= (double)left;
}

/* A thread that knows its own culprit keeps it. */
static struct key key_of_piece(const struct key *thread, const struct outcome *outcome,
			       bool is_dealt)
{
	const struct outcome_key *told = map_key(outcome);
	struct key key = *thread;

	key.stack = told->stack;
	key.hint = (uint32_t)told->hint;
	if (thread->culprit.context || !told->culprit.context ||
	    (told->culprit.tid && told->culprit.tid == thread->tid))
		return key;
	key.culprit = told->culprit;
	if (is_dealt && told->culprit.context == CONTEXT_TASK)
		key.culprit.doubts |= DOUBT_OF_THREAD;
	return key;
}

static void visit_piece(const struct division *division, const struct entry *thread,
			const struct part *part, const struct outcome *outcome,
			const uint64_t figures[FIGURES])
{
	const struct extremes *own = &thread->stats->seen, *sampled = &outcome->stats.seen;
	struct key key = key_of_piece(thread->key, outcome, part->is_dealt);
	struct stats piece = {
		.count = figures[FIGURE_COUNT],
		.carried = figures[FIGURE_CARRIED],
		.open = figures[FIGURE_OPEN],
		.total_ns = figures[FIGURE_BLOCKED] + figures[FIGURE_RUNNABLE],
		.runnable_ns = figures[FIGURE_RUNNABLE],
		.seen = { .min_ns = MIN(sampled->min_ns, own->max_ns),
			  .max_ns = MIN(sampled->max_ns, own->max_ns) },
		.counted = *own,
		.sequence = thread->stats->sequence,
		.sampled = true,
	};

	if (!piece.total_ns && !piece.count && !piece.carried && !piece.open)
		return;
	if (division->gives_means)
		histogram_add(&piece.histogram, stats_average_ns(&piece), (double)piece.count);
	else
		histogram_merge_scaled(&piece.histogram, &outcome->stats.histogram,
				       (double)piece.total_ns /
					       (double)MAX(outcome->stats.total_ns, 1));
	division->visit(division->context, &key, &piece);
	stats_free(&piece);
}

/* Gives the thread's share of a part to the outcomes whose turn it is. */
static void deal(const struct division *division, const struct entry *thread, struct part *part)
{
	uint64_t *left = part->given;

	for (;;) {
		struct outcome *outcome = part->next_outcome;
		double left_ns = (double)(left[FIGURE_BLOCKED] + left[FIGURE_RUNNABLE]);
		uint64_t figures[FIGURES];

		if (!outcome->next || outcome->left_ns >= left_ns) {
			outcome->left_ns -= left_ns;
			visit_piece(division, thread, part, outcome, left);
			return;
		}
		for (enum figure figure = 0; figure < FIGURES; figure++) {
			double taken = (double)left[figure] * outcome->left_ns / left_ns;

			figures[figure] = MIN((uint64_t)(taken + 0.5), left[figure]);
			left[figure] -= figures[figure];
		}
		visit_piece(division, thread, part, outcome, figures);
		part->next_outcome = outcome->next;
	}
}

void pool_apportion(const struct pool *pool, entry_visitor *visit, void *context)
{
	struct division division = { .gives_means = pool->gives_means,
				     .visit = visit,
				     .context = context };

	gather_outcomes(&division, pool);
	form_parts(&division, MAX(pool->unsampled.count, 1));
	weigh_parts(&division, pool);
	vector_for_each(thread, &pool->unsampled) {
		const struct stats *stats = thread->stats;
		uint64_t runnable_ns = MIN(stats->runnable_ns, stats->total_ns);

		if (!pacer_step())
			break;
		give(&division, FIGURE_BLOCKED, stats->total_ns - runnable_ns);
		give(&division, FIGURE_RUNNABLE, runnable_ns);
		give(&division, FIGURE_COUNT, stats->count);
		give(&division, FIGURE_CARRIED, stats->carried);
		give(&division, FIGURE_OPEN, stats->open);
		map_for_each(struct part, part, &division.parts)
			deal(&division, thread, part);
		/* At once, so that what the visitor builds can have the memory. */
		stats_free((struct stats *)stats);
		map_remove(pool->home, (struct stats *)stats);
	}
	map_for_each(struct outcome, outcome, &division.outcomes)
		stats_free(&outcome->stats);
	map_clear(&division.outcomes);
	map_clear(&division.parts);
}
