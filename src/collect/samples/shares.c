/* Keeps a thread's sightings, and gives each its share. */
#include "collect/samples/shares.h"

#include <math.h>
#include <string.h>

#include "base/units.h"

#define FADING 0.8
/* The counts of the two kinds of wait weigh as much as so much queued time that was seen. */
#define WEIGHT_OF_COUNTS_NS (50.0 * NS_PER_MS)
#define MERGE_SEARCH_LIMIT 8
#define ALIKE_FACTOR 4 /* between the lengths of sightings that are merged */
#define MOST_DEVIATIONS 3
/* A sighting's length may be too long by this factor, and this much more. */
#define LENGTH_ERROR_FACTOR 1.5
#define LENGTH_ERROR_NS 300000

static struct sighting_list *list_for(struct sightings *sightings, const struct sighting *sighting)
{
	return sighting->place.state == STATE_PREEMPTED ? &sightings->preempted
							: &sightings->voluntary;
}

static void clear(struct sighting_list *kind)
{
	vector_for_each(sighting, &kind->list)
		sighting_release(sighting);
	kind->list.count = 0;
}

static bool are_alike(const struct sighting *a, const struct sighting *b)
{
	return !memcmp(&a->place, &b->place, sizeof(a->place)) && a->stack == b->stack &&
	       a->object == b->object && a->holder == b->holder &&
	       a->ending.length_ns <= ALIKE_FACTOR * b->ending.length_ns &&
	       b->ending.length_ns <= ALIKE_FACTOR * a->ending.length_ns &&
	       !memcmp(&a->ending.waker, &b->ending.waker, sizeof(a->ending.waker)) &&
	       !memcmp(&a->ending.owner, &b->ending.owner, sizeof(a->ending.owner));
}

static void append(struct sighting_list *kind, const struct sighting *sighting)
{
	for (size_t back = 1; back <= MIN(kind->list.count, MERGE_SEARCH_LIMIT); back++) {
		struct sighting *known = &kind->list.items[kind->list.count - back];

		if (are_alike(known, sighting)) {
			known->merged += sighting->merged;
			known->blocked_ns += sighting->blocked_ns;
			known->queued_ns += sighting->queued_ns;
			known->waits += sighting->waits;
			known->longest_ns = MAX(known->longest_ns, sighting->longest_ns);
			return;
		}
	}
	sighting_hold(sighting);
	vector_push(&kind->list, *sighting);
	/* With many threads there are few sweeps, and most lists stay this short. */
	if (kind->list.count == 1)
		vector_shrink(&kind->list);
}

void sightings_add(struct sightings *sightings, const struct sighting *sighting)
{
	struct sighting_list *kind = list_for(sightings, sighting);

	if (!kind->is_of_this_tick)
		clear(kind);
	kind->is_of_this_tick = true;
	append(kind, sighting);
	*(kind == &sightings->preempted ? &sightings->preempted_ns : &sightings->woken_ns) +=
		sighting->queued_ns;
}

void sightings_add_fallback(struct sightings *sightings, const struct sighting *sighting)
{
	struct sighting_list *kind = list_for(sightings, sighting);

	if (!kind->list.count)
		append(kind, sighting);
}

void sightings_free(struct sightings *sightings)
{
	clear(&sightings->voluntary);
	clear(&sightings->preempted);
	vector_free(&sightings->voluntary.list);
	vector_free(&sightings->preempted.list);
	*sightings = (struct sightings){ 0 };
}

/* Hands out a whole number by weights, so that the parts add up to it exactly. */
struct splitter {
	uint64_t left;
	double weight_left;
};

static uint64_t split_off(struct splitter *splitter, double weight, bool is_last)
{
	uint64_t part = splitter->left;

	if (!is_last && weight < splitter->weight_left)
		part = (uint64_t)((double)splitter->left * weight / splitter->weight_left + 0.5);
	splitter->left -= part;
	splitter->weight_left -= weight;
	return part;
}

/* A part that no sighting has shown goes by all that they stand for. */
static double weight_of(const struct sighting *sighting, double own_ns, double all_own_ns)
{
	return all_own_ns > 0 ? own_ns : MAX(sighting->blocked_ns + sighting->queued_ns, 1);
}

/*
 * A sighting's count is its time over its length. Where those do not add up to the exact count, the
 * difference goes by their variances, and so mostly to the short waits, as in table/apportion.c.
 */
static double count_of(const struct sighting *sighting, double time_scale, double missing,
		       double variance)
{
	double own_variance = sighting->waits * sighting->waits / sighting->merged;

	return MAX(sighting->waits * time_scale + missing * own_variance / variance, 0) + 1e-9;
}

/* The most waits that the sightings can stand for, given how much their lengths differ. */
static double most_waits(const struct sighting_list *kind, const struct sighting *sum)
{
	double waits_per_ns = sum->waits / MAX(sum->blocked_ns + sum->queued_ns, 1), variance = 0;

	vector_for_each(sighting, &kind->list) {
		double residual = sighting->waits -
				  waits_per_ns * (sighting->blocked_ns + sighting->queued_ns);

		variance += residual * residual / sighting->merged;
	}
	return sum->waits * (LENGTH_ERROR_FACTOR + LENGTH_ERROR_NS * waits_per_ns) +
	       MOST_DEVIATIONS * sqrt(variance);
}

static void divide_kind(struct sighting_list *kind, const struct counted_waits *whole,
			share_handler *handler, void *context)
{
	struct sighting sum = { 0 };
	struct splitter blocked = { .left = whole->total_ns - whole->runnable_ns };
	struct splitter queued = { .left = whole->runnable_ns }, count = { .left = whole->count };
	double variance = 1e-9;

	vector_for_each(sighting, &kind->list) {
		sum.blocked_ns += sighting->blocked_ns;
		sum.queued_ns += sighting->queued_ns;
		sum.waits += sighting->waits;
		variance += sighting->waits * sighting->waits / sighting->merged;
	}

	double time_scale = (double)whole->total_ns / MAX(sum.blocked_ns + sum.queued_ns, 1);
	double expected = sum.waits * time_scale;

	/* So many more waits than the sightings explain were too brief to be seen, and elsewhere.
	 */
	if ((double)whole->count > most_waits(kind, &sum) * time_scale + 1) {
		count.left = (uint64_t)expected + 1;
		handler(context,
			&(struct sighting){ .place.state = kind->list.items[0].place.state,
					    .merged = 1 },
			&(struct counted_waits){ .count = whole->count - count.left });
	}

	double missing = (double)count.left - expected;

	vector_for_each(sighting, &kind->list) {
		blocked.weight_left += weight_of(sighting, sighting->blocked_ns, sum.blocked_ns);
		queued.weight_left += weight_of(sighting, sighting->queued_ns, sum.queued_ns);
		count.weight_left += count_of(sighting, time_scale, missing, variance);
	}
	vector_for_each(sighting, &kind->list) {
		bool is_last = sighting == &kind->list.items[kind->list.count - 1];
		struct counted_waits share = {
			.count = split_off(
				&count, count_of(sighting, time_scale, missing, variance), is_last),
			.runnable_ns = split_off(
				&queued, weight_of(sighting, sighting->queued_ns, sum.queued_ns),
				is_last),
			.max_ns = kind->is_of_this_tick ? sighting->longest_ns : 0,
		};

		share.total_ns =
			share.runnable_ns +
			split_off(&blocked,
				  weight_of(sighting, sighting->blocked_ns, sum.blocked_ns),
				  is_last);
		if (share.total_ns || share.count)
			handler(context, sighting, &share);
	}
}

/* The scheduler has one sum for all queued time, so the part after preemptions is sampled. */
static uint64_t preempted_part(const struct sightings *sightings, const struct wait_pool *pool)
{
	if (!pool->involuntary || !pool->voluntary)
		return pool->involuntary ? (uint64_t)pool->queued_ns : 0;

	double by_count = (double)pool->involuntary / (double)(pool->involuntary + pool->voluntary);

	return (uint64_t)((double)pool->queued_ns *
			  (sightings->preempted_ns + by_count * WEIGHT_OF_COUNTS_NS) /
			  (sightings->preempted_ns + sightings->woken_ns + WEIGHT_OF_COUNTS_NS));
}

static void divide(struct sighting_list *kind, enum wait_state state,
		   const struct counted_waits *whole, share_handler *handler, void *context)
{
	if (whole->count && kind->list.count)
		divide_kind(kind, whole, handler, context);
	else if (whole->count)
		handler(context, &(struct sighting){ .place.state = state, .merged = 1 }, whole);
	kind->is_of_this_tick = false;
}

void sightings_divide(struct sightings *sightings, const struct wait_pool *pool,
		      share_handler *handler, void *context)
{
	uint64_t preempted_ns = preempted_part(sightings, pool);
	uint64_t woken_ns = (uint64_t)pool->queued_ns - preempted_ns;

	divide(&sightings->voluntary, STATE_SLEEPING,
	       &(struct counted_waits){ .count = (uint64_t)pool->voluntary,
					.total_ns = (uint64_t)pool->blocked_ns + woken_ns,
					.runnable_ns = woken_ns },
	       handler, context);
	divide(&sightings->preempted, STATE_PREEMPTED,
	       &(struct counted_waits){ .count = (uint64_t)pool->involuntary,
					.total_ns = preempted_ns,
					.runnable_ns = preempted_ns },
	       handler, context);
	sightings->preempted_ns *= FADING;
	sightings->woken_ns *= FADING;
}
