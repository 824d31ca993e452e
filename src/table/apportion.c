/*
 * Divides a pool's exact totals among its samples. apportion.h explains the method and its words.
 */
#include "table/apportion.h"

#include "base/map.h"
#include "base/pacer.h"
#include "bpf/duration_buckets.h"

/* The more recipients, the fewer groups, so that their product stays near this. */
#define ESTIMATE_LIMIT 16384
/*
 * However many the recipients, an outcome is heavy with 1 / 8 of the time, and a stack with 1 / 32.
 */
#define HEAVY_OUTCOME_DIVISOR 8
#define HEAVY_STACK_DIVISOR 32
/* Light outcomes share a group only if their median lengths are in one such run of buckets. */
#define BUCKETS_PER_MAGNITUDE 16

struct outcome_key {
	struct stack *stack;
	struct wait_object *object;
	uint64_t hint;
	struct culprit culprit;
};

/* The sum of the samples that have one outcome_key. */
struct outcome {
	struct stats stats;
	struct cause cause;
	struct outcome *next; /* in its group */
	double quota_ns;      /* the time that it has yet to be given */
};

/*
 * A group is one of three things: a heavy outcome, the light outcomes of a heavy stack, or the
 * other outcomes that have one cause and about one length.
 */
struct group_key {
	const struct outcome *outcome;
	const struct stack *stack;
	uint16_t reason, is_idle;
	uint32_t magnitude;
};

/* The members of struct stats that are divided. Each has its own shares. */
enum metric {
	METRIC_BLOCKED,
	METRIC_RUNNABLE,
	METRIC_COUNT,
	METRIC_CARRIED,
	METRIC_OPEN,
	METRICS,
};

struct group {
	struct outcome *next_outcome; /* the first that has some quota left */
	bool is_mixed;		      /* it has several outcomes */
	double samples, waits, total_ns;
	double shares[METRICS];	   /* over all groups, each adds up to 1 */
	double remainder[METRICS]; /* the rounding error, carried to the next recipient */
	uint64_t amounts[METRICS]; /* its share of the present recipient */
};

struct apportionment {
	struct map outcomes, groups;
	double sampled_ns;
	bool omits_histograms;
	entry_visitor *visit;
	void *context;
};

static void gather_outcomes(struct apportionment *apportionment, const struct pool *pool)
{
	vector_for_each(sample, &pool->samples) {
		struct key key = key_resolved(sample->key);
		struct cause cause = entry_cause(pool->type, &key);
		/* A stack that has no names yet stays a handle. */
		struct outcome_key sampled = { .stack = key.stack ? key.stack : sample->key->stack,
					       .object = key.object,
					       .hint = key.hint };

		if (pool->shares_culprits || cause.is_queued || key.culprit.context != CONTEXT_TASK)
			sampled.culprit = key.culprit;

		struct outcome *outcome = map_obtain(&apportionment->outcomes, &sampled,
						     sizeof(sampled), sizeof(*outcome), NULL);

		outcome->cause = cause;
		stats_merge(&outcome->stats, sample->stats);
		apportionment->sampled_ns += (double)sample->stats->total_ns;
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

static void add_to_group(struct group *group, struct outcome *outcome)
{
	const struct stats *stats = &outcome->stats;
	uint64_t runnable_ns = MIN(stats->runnable_ns, stats->total_ns);

	group->is_mixed = group->next_outcome;
	outcome->next = group->next_outcome;
	group->next_outcome = outcome;
	group->samples += (double)MAX(stats->count, 1);
	group->waits += histogram_weight(&stats->histogram);
	group->total_ns += (double)stats->total_ns;
	group->shares[METRIC_BLOCKED] += (double)(stats->total_ns - runnable_ns);
	group->shares[METRIC_RUNNABLE] += (double)runnable_ns;
}

static void form_groups(struct apportionment *apportionment, size_t recipients)
{
	size_t groups = ESTIMATE_LIMIT / recipients;
	double heavy_outcome_ns =
		apportionment->sampled_ns / (double)MAX(groups, HEAVY_OUTCOME_DIVISOR);
	double heavy_stack_ns =
		apportionment->sampled_ns / (double)MAX(groups, HEAVY_STACK_DIVISOR);
	struct map stacks = { 0 };

	map_for_each(const struct outcome, outcome, &apportionment->outcomes)
		*time_of_stack(&stacks, outcome) += (double)outcome->stats.total_ns;
	map_for_each(struct outcome, outcome, &apportionment->outcomes) {
		struct group_key key = { .reason = (uint16_t)outcome->cause.reason,
					 .is_idle = outcome->cause.is_idle };

		/*
		 * With many recipients, all preemptions are one group: where they strike is chance
		 * anyway.
		 */
		if (key.reason == REASON_PREEMPTED && groups < HEAVY_STACK_DIVISOR)
			key.magnitude = 0;
		else if ((double)outcome->stats.total_ns >= heavy_outcome_ns)
			key.outcome = outcome;
		else if (*time_of_stack(&stacks, outcome) >= heavy_stack_ns)
			key.stack = stack_of(outcome);
		else
			key.magnitude = duration_bucket(histogram_percentile(
						&outcome->stats.histogram, 0.5)) /
					BUCKETS_PER_MAGNITUDE;
		add_to_group(map_obtain(&apportionment->groups, &key, sizeof(key),
					sizeof(struct group), NULL),
			     outcome);
	}
	map_clear(&stacks);
}

static void normalise(struct apportionment *apportionment, enum metric metric)
{
	double sum = 0;

	map_for_each(const struct group, group, &apportionment->groups)
		sum += group->shares[metric];
	map_for_each(struct group, group, &apportionment->groups) {
		if (sum > 0)
			group->shares[metric] /= sum;
		else
			group->shares[metric] = 1 / (double)apportionment->groups.count;
	}
}

static double variance_of_count(const struct group *group)
{
	return group->waits * group->waits / group->samples;
}

/*
 * A group's count is estimated as its time over the mean length of its waits. Where those do not
 * add up to the exact count, the difference is spread in proportion to their variances. Most of it
 * then goes to short waits, of which one sample represents many. Scaling all alike would spoil the
 * count of the long ones.
 */
static void weigh_counts(struct apportionment *apportionment, double time_scale, double exact_waits)
{
	double missing = exact_waits, variance = 0;

	map_for_each(const struct group, group, &apportionment->groups) {
		missing -= group->waits * time_scale;
		variance += variance_of_count(group);
	}
	map_for_each(struct group, group, &apportionment->groups) {
		double waits = group->waits * time_scale;

		if (variance > 0)
			waits += missing * variance_of_count(group) / variance;
		group->shares[METRIC_COUNT] = MAX(waits, 0);
	}
}

static void weigh_groups(struct apportionment *apportionment, const struct pool *pool)
{
	double exact_ns = 0, exact_waits = 0;

	vector_for_each(entry, &pool->unsampled) {
		exact_ns += (double)entry->stats->total_ns;
		exact_waits += (double)(entry->stats->count + entry->stats->carried_over);
	}

	double time_scale = exact_ns / MAX(apportionment->sampled_ns, 1);

	weigh_counts(apportionment, time_scale, exact_waits);
	map_for_each(struct outcome, outcome, &apportionment->outcomes)
		outcome->quota_ns = (double)outcome->stats.total_ns * time_scale;
	map_for_each(struct group, group, &apportionment->groups)
		group->shares[METRIC_OPEN] = group->shares[METRIC_CARRIED] = group->total_ns;
	for (enum metric metric = 0; metric < METRICS; metric++)
		normalise(apportionment, metric);
}

/*
 * Splits a whole number among the groups, exactly. Rounding errors are carried to the next
 * recipient, and what is left over goes to the largest remainder.
 */
static void split_metric(struct apportionment *apportionment, enum metric metric, uint64_t amount)
{
	struct group *largest = map_first(&apportionment->groups);
	uint64_t left = amount;

	map_for_each(struct group, group, &apportionment->groups) {
		group->remainder[metric] += (double)amount * group->shares[metric];
		group->amounts[metric] = left;
		if (group->remainder[metric] + 0.5 < (double)left)
			group->amounts[metric] = (uint64_t)MAX(group->remainder[metric] + 0.5, 0);
		group->remainder[metric] -= (double)group->amounts[metric];
		left -= group->amounts[metric];
		if (group->remainder[metric] > largest->remainder[metric])
			largest = group;
	}
	largest->amounts[metric] += left;
	largest->remainder[metric] -= (double)left;
}

/* A recipient that knows its own culprit keeps it, and no thread is made its own culprit. */
static struct key key_of_estimate(const struct key *recipient, const struct outcome *outcome,
				  bool is_mixed)
{
	const struct outcome_key *sampled = map_key(outcome);
	struct key key = *recipient;

	key.stack = sampled->stack;
	key.object = sampled->object;
	key.hint = (uint32_t)sampled->hint;
	if (recipient->culprit.context || !sampled->culprit.context ||
	    (sampled->culprit.tid && sampled->culprit.tid == recipient->tid))
		return key;
	key.culprit = sampled->culprit;
	if (is_mixed && sampled->culprit.context == CONTEXT_TASK)
		key.culprit.doubts |= DOUBT_IMPUTED;
	return key;
}

static void visit_estimate(const struct apportionment *apportionment, const struct entry *recipient,
			   const struct group *group, const struct outcome *outcome,
			   const uint64_t metrics[METRICS])
{
	const struct extremes *own = &recipient->stats->seen, *sampled = &outcome->stats.seen;
	struct key key = key_of_estimate(recipient->key, outcome, group->is_mixed);
	struct stats estimate = {
		.count = metrics[METRIC_COUNT],
		.carried_over = metrics[METRIC_CARRIED],
		.open = metrics[METRIC_OPEN],
		.total_ns = metrics[METRIC_BLOCKED] + metrics[METRIC_RUNNABLE],
		.runnable_ns = metrics[METRIC_RUNNABLE],
		.seen = { .min_ns = MIN(sampled->min_ns, own->max_ns),
			  .max_ns = MIN(sampled->max_ns, own->max_ns) },
		.counted = *own,
		.sequence = recipient->stats->sequence,
		.sampled = true,
	};

	if (!estimate.total_ns && !estimate.count && !estimate.carried_over && !estimate.open)
		return;
	if (apportionment->omits_histograms)
		histogram_add(&estimate.histogram, stats_average_ns(&estimate),
			      (double)estimate.count);
	else
		histogram_merge_scaled(&estimate.histogram, &outcome->stats.histogram,
				       (double)estimate.total_ns /
					       (double)MAX(outcome->stats.total_ns, 1));
	apportionment->visit(apportionment->context, &key, &estimate);
	stats_free(&estimate);
}

/* Gives the recipient's share of a group to the group's next outcomes, each up to its quota. */
static void assign_outcomes(const struct apportionment *apportionment,
			    const struct entry *recipient, struct group *group)
{
	uint64_t *left = group->amounts;

	for (;;) {
		struct outcome *outcome = group->next_outcome;
		double left_ns = (double)(left[METRIC_BLOCKED] + left[METRIC_RUNNABLE]);
		uint64_t metrics[METRICS];

		if (!outcome->next || outcome->quota_ns >= left_ns) {
			outcome->quota_ns -= left_ns;
			visit_estimate(apportionment, recipient, group, outcome, left);
			return;
		}
		for (enum metric metric = 0; metric < METRICS; metric++) {
			double taken = (double)left[metric] * outcome->quota_ns / left_ns;

			metrics[metric] = MIN((uint64_t)(taken + 0.5), left[metric]);
			left[metric] -= metrics[metric];
		}
		visit_estimate(apportionment, recipient, group, outcome, metrics);
		group->next_outcome = outcome->next;
	}
}

void pool_apportion(const struct pool *pool, entry_visitor *visit, void *context)
{
	struct apportionment apportionment = { .omits_histograms = pool->omits_histograms,
					       .visit = visit,
					       .context = context };

	gather_outcomes(&apportionment, pool);
	form_groups(&apportionment, MAX(pool->unsampled.count, 1));
	weigh_groups(&apportionment, pool);
	vector_for_each(recipient, &pool->unsampled) {
		const struct stats *stats = recipient->stats;
		uint64_t runnable_ns = MIN(stats->runnable_ns, stats->total_ns);

		if (!pacer_step())
			break;
		split_metric(&apportionment, METRIC_BLOCKED, stats->total_ns - runnable_ns);
		split_metric(&apportionment, METRIC_RUNNABLE, runnable_ns);
		split_metric(&apportionment, METRIC_COUNT, stats->count);
		split_metric(&apportionment, METRIC_CARRIED, stats->carried_over);
		split_metric(&apportionment, METRIC_OPEN, stats->open);
		map_for_each(struct group, group, &apportionment.groups)
			assign_outcomes(&apportionment, recipient, group);
		/* At once, so that what the visitor builds can have the memory. */
		stats_free((struct stats *)stats);
		map_remove(pool->unsampled_map, (struct stats *)stats);
	}
	map_for_each(struct outcome, outcome, &apportionment.outcomes)
		stats_free(&outcome->stats);
	map_clear(&apportionment.outcomes);
	map_clear(&apportionment.groups);
}
