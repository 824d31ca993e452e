/* Learns the lengths of the waits at each place, and how often long ones come. */
#include "views/offcpu/usual.h"

#include "base/wall_clock.h"
#include "causes/edge_kinds.h"
#include "entries/offcpu.h"

/* A stall is at least this long, and this many times the median at its place. */
#define LEAST_STALL_NS (140 * NS_PER_MS)
#define LEAST_FACTOR 10
/* Healthy run queues, file systems and the like have tails of their own. */
#define LEAST_STALL_ON_RESOURCE_NS (250 * NS_PER_MS)
/* A loop that is not seen to serve anybody may be a chore's. */
#define LEAST_TURN_OF_ANY_LOOP_NS (500 * NS_PER_MS)
/* Waits that are more than a third as long are like it. Those must be rare. */
#define LIKE_DIVISOR 3
#define RARE_TIME_DIVISOR 4
#define RARE_TIME_DIVISOR_AT_FIRST 10
#define RARE_PERIOD_NS (3 * NS_PER_SECOND)
#define HORIZON_NS NS_PER_MINUTE
#define HORIZON_FACTOR 20
#define CALM_FACTOR 2
/* What is usual is known from so many waits, and from so much of a pool's time. */
#define LEAST_WAITS 20
#define WARM_UP_NS (6 * NS_PER_SECOND)
/* A place that its pool visits in fewer of the ticks is a chore's, such as a checkpoint. */
#define STEADY_DIVISOR 2

#define HALF_LIFE_NS (5 * NS_PER_MINUTE)
#define FORGET_NS NS_PER_HOUR
#define PLACE_LIMIT 8192
#define PERIOD_LIMIT 64

/* The ticks in which something was seen. */
struct presence {
	uint64_t total_ns, last_ns;
};

/* A time in which some long wait was going on. */
struct slow_period {
	struct window window;
	uint64_t longest_ns;
};

struct place {
	struct presence presence;
	struct histogram lengths;
	bool serves; /* of turns: see struct loop_work */
	VECTOR(struct slow_period) slow_periods;
};

static void free_place(struct usual *usual, struct place *place)
{
	histogram_free(&place->lengths);
	vector_free(&place->slow_periods);
	map_remove(&usual->places, place);
}

static struct place *obtain_place(struct usual *usual, const struct place_key *key)
{
	struct place *place = map_obtain(&usual->places, key, sizeof(*key), sizeof(*place), NULL);

	map_touch(&usual->places, place);
	if (usual->places.count > PLACE_LIMIT)
		free_place(usual, map_first(&usual->places));
	return place;
}

static void see_in_tick(struct presence *presence, const struct tick *tick)
{
	if (presence->last_ns != tick->end_ns)
		presence->total_ns += window_length_ns(tick_window(tick));
	presence->last_ns = tick->end_ns;
}

static struct histogram *lengths_at(struct usual *usual, struct place_key key,
				    const struct tick *tick)
{
	struct place *place = obtain_place(usual, &key);

	see_in_tick(&place->presence, tick);
	return &place->lengths;
}

/* A thread's running time and polls in one tick. */
struct loop_work {
	struct party thread;
	uint64_t running_ns;
	double polls;
	bool serves; /* clients, or a runtime's callbacks */
};

static struct loop_work *work_of(struct map *loops, const struct key *key)
{
	struct loop_work *work =
		map_obtain(loops, &key->tid, sizeof(key->tid), sizeof(*work), NULL);

	work->thread = key_party(key);
	return work;
}

static bool is_poll_of_loop(const struct key *wait)
{
	return wait->object ? wait->object->flags & OBJECT_IN_EVENT_LOOP
			    : offcpu_cause(wait).reason == REASON_POLL;
}

/* Any of Go's threads may poll, and others go on doing so while it is away. */
static bool awaits_clients(const struct key *wait, const struct place_key *place)
{
	return place->kind == EDGE_CLIENT && stack_resolved(wait->stack)->language != LANGUAGE_GO;
}

/* Its waits there tell that a thread is a server's. */
static struct place_key place_of_serving(const struct party *thread)
{
	return (struct place_key){ .pool = pool_of(thread),
				   .where = thread->tid,
				   .kind = EDGE_CLIENT };
}

/* The entries that have a stack and the weighted samples stand for all waits between them. */
static void learn_waits(struct usual *usual, const struct graph *graph, const struct tick *tick,
			const struct map *waits, struct map *loops)
{
	map_for_each(const struct stats, stats, waits) {
		const struct key *wait = map_key(stats);

		if (!stack_resolved(wait->stack) || wait->overflow || wait->kind == STATE_PREEMPTED)
			continue;

		struct place_key place = place_of_wait(wait, edge_kind_of_wait(graph, wait));
		struct party thread = key_party(wait);

		if (place_holds_thread_up(&place))
			histogram_merge(lengths_at(usual, place, tick), &stats->histogram);
		if (awaits_clients(wait, &place))
			histogram_merge(lengths_at(usual, place_of_serving(&thread), tick),
					&stats->histogram);
		if (!is_poll_of_loop(wait))
			continue;

		struct loop_work *work = work_of(loops, wait);

		work->polls += histogram_weight(&stats->histogram);
		work->serves |= place.kind == EDGE_CLIENT ||
				stack_resolved(wait->stack)->language != LANGUAGE_NATIVE;
	}
}

static void learn_threads(struct usual *usual, const struct tick *tick, struct map *loops)
{
	map_for_each(const struct stats, stats, &tick->entries) {
		const struct key *key = map_key(stats);
		struct party thread = key_party(key);
		struct task_names pool = pool_of(&thread);
		struct loop_work *work = map_find(loops, &key->tid, sizeof(key->tid));

		if (key->kind == KIND_ON_CPU) {
			struct presence *seen =
				map_obtain(&usual->pools, &pool, sizeof(pool), sizeof(*seen), NULL);

			see_in_tick(seen, tick);
			map_touch(&usual->pools, seen);
			if (work)
				work->running_ns += stats->total_ns;
		} else if (stats->count) {
			struct place_key queue = { .pool = pool, .kind = EDGE_CPU };

			histogram_add(lengths_at(usual, queue, tick),
				      offcpu_runnable_ns(key, stats) / stats->count,
				      (double)stats->count);
		}
	}
}

static void fade(struct usual *usual)
{
	usual->faded_ns = usual->time_ns;
	map_for_each(struct place, place, &usual->places) {
		if (place->presence.last_ns + FORGET_NS < usual->time_ns &&
		    !place->slow_periods.count) {
			free_place(usual, place);
			continue;
		}
		/* A place that is seldom visited needs all that it has. */
		if (histogram_weight(&place->lengths) > 4 * LEAST_WAITS) {
			for (uint32_t i = 0; i < place->lengths.count; i++)
				place->lengths.bins[i].weight /= 2;
		}
		place->presence.total_ns /= 2;
		if (place->slow_periods.count &&
		    place->slow_periods.items[place->slow_periods.count - 1].window.end_ns +
				    FORGET_NS <
			    usual->time_ns)
			vector_free(&place->slow_periods);
	}
	map_for_each(struct presence, pool, &usual->pools) {
		if (pool->total_ns > HALF_LIFE_NS)
			pool->total_ns /= 2;
		if (pool->last_ns + FORGET_NS < usual->time_ns || usual->pools.count > PLACE_LIMIT)
			map_remove(&usual->pools, pool);
	}
}

void usual_learn_tick(struct usual *usual, const struct graph *graph, const struct tick *tick)
{
	struct map loops = { 0 }; /* from a tid to its struct loop_work */

	usual->time_ns = tick->end_ns;
	if (!usual->faded_ns)
		usual->faded_ns = tick->start_ns;
	if (usual->time_ns - usual->faded_ns > HALF_LIFE_NS)
		fade(usual);
	learn_waits(usual, graph, tick, &tick->entries, &loops);
	learn_waits(usual, graph, tick, &tick->samples, &loops);
	learn_threads(usual, tick, &loops);
	map_for_each(const struct loop_work, work, &loops) {
		struct place_key turns = place_of_turns(&work->thread);

		if (work->polls < 1)
			continue;
		histogram_add(lengths_at(usual, turns, tick),
			      (uint64_t)((double)work->running_ns / work->polls), work->polls);
		obtain_place(usual, &turns)->serves |= work->serves;
	}
	map_clear(&loops);
}

bool usual_is_server(const struct usual *usual, const struct party *thread)
{
	struct place_key key = place_of_serving(thread);
	const struct place *place = map_find(&usual->places, &key, sizeof(key));

	return place && histogram_weight(&place->lengths) >= LEAST_WAITS;
}

void usual_learn_episode(struct usual *usual, const struct episode *episode)
{
	struct place *place = obtain_place(usual, &episode->place);
	struct slow_period added = { episode->window, window_length_ns(episode->window) };
	size_t kept = 0;

	vector_for_each(period, &place->slow_periods) {
		if (window_overlap_ns(period->window, added.window)) {
			added.window.start_ns = MIN(added.window.start_ns, period->window.start_ns);
			added.window.end_ns = MAX(added.window.end_ns, period->window.end_ns);
			added.longest_ns = MAX(added.longest_ns, period->longest_ns);
		} else if (place->slow_periods.count < PERIOD_LIMIT ||
			   period != place->slow_periods.items) {
			place->slow_periods.items[kept++] = *period;
		}
	}
	place->slow_periods.count = kept;
	vector_push(&place->slow_periods, added);
}

/* Whether waits like this one are few, and take little, of the last `seen_ns`. */
static bool is_rare(const struct usual *usual, const struct place *place, uint64_t length_ns,
		    uint64_t seen_ns)
{
	uint64_t horizon_ns = MAX(HORIZON_NS, HORIZON_FACTOR * length_ns), like_ns = 0, count = 0;

	/* It has forgotten the slow_periods before its oldest. */
	if (place->slow_periods.count >= PERIOD_LIMIT)
		horizon_ns =
			MIN(horizon_ns,
			    usual->time_ns - MIN(usual->time_ns,
						 place->slow_periods.items[0].window.start_ns));
	vector_for_each(period, &place->slow_periods) {
		if (period->window.end_ns + horizon_ns < usual->time_ns ||
		    period->longest_ns < length_ns / LIKE_DIVISOR)
			continue;
		like_ns += window_length_ns(period->window);
		count++;
	}
	seen_ns = MIN(seen_ns, horizon_ns);
	/* Its own length is not held against it, once a longer calm has been seen. */
	if (seen_ns >= CALM_FACTOR * length_ns + WARM_UP_NS)
		like_ns -= MIN(like_ns, length_ns);
	return like_ns <= seen_ns / (seen_ns > WARM_UP_NS ? RARE_TIME_DIVISOR
							  : RARE_TIME_DIVISOR_AT_FIRST) &&
	       count <= 1 + seen_ns / RARE_PERIOD_NS;
}

/* At these, a thread that is well does not wait at all. */
static bool needs_no_precedent(const struct place_key *key)
{
	return key->blocks_loop || key->kind == EDGE_LOCK || key->kind == EDGE_FILE_LOCK ||
	       key->kind == EDGE_PAUSE || key->kind == EDGE_STOPPED ||
	       key->kind == EDGE_SAFEPOINT || key->kind == EDGE_RECLAIM ||
	       key->kind == EDGE_WRITEBACK;
}

static bool is_on_resource(const struct place_key *key)
{
	return !key->blocks_loop && key->kind <= EDGE_KERNEL;
}

static bool is_on_disk(const struct place_key *key)
{
	return !key->blocks_loop && (key->kind == EDGE_DISK || key->kind == EDGE_WRITEBACK);
}

static uint64_t least_stall_ns(const struct place *place)
{
	const struct place_key *key = map_key(place);

	if (key->kind == PLACE_OF_TURNS && !place->serves)
		return LEAST_TURN_OF_ANY_LOOP_NS;
	if (is_on_disk(key))
		return LEAST_STALL_ON_DISK_NS;
	return is_on_resource(key) ? LEAST_STALL_ON_RESOURCE_NS : LEAST_STALL_NS;
}

bool usual_is_tail_of_disk(const struct usual *usual, const struct episode *episode)
{
	const struct place *place =
		map_find(&usual->places, &episode->place, sizeof(episode->place));

	return is_on_disk(&episode->place) && place &&
	       window_length_ns(episode->window) < LEAST_STALL_ON_DISK_NS &&
	       histogram_weight(&place->lengths) >= LEAST_WAITS;
}

/* The place's waits that are far shorter. It borrows the bins. */
static struct histogram unlike_waits(const struct place *place, uint64_t length_ns)
{
	struct histogram shorter = { .bins = place->lengths.bins };

	while (shorter.count < place->lengths.count &&
	       shorter.bins[shorter.count].mean_ns * LIKE_DIVISOR < (double)length_ns)
		shorter.count++;
	return shorter;
}

static bool has_precedent(const struct place *place, const struct presence *pool,
			  const struct histogram *shorter)
{
	double waits = histogram_weight(shorter);

	if (waits < LEAST_WAITS || waits < histogram_weight(&place->lengths) * 2 / 3)
		return false;
	return !is_on_resource(map_key(place)) ||
	       place->presence.total_ns >= pool->total_ns / STEADY_DIVISOR;
}

enum judgement usual_judge(const struct usual *usual, const struct place_key *key,
			   uint64_t length_ns, bool is_final, uint64_t *usual_ns)
{
	const struct place *place = map_find(&usual->places, key, sizeof(*key));
	const struct presence *pool = map_find(&usual->pools, &key->pool, sizeof(key->pool));

	if (!place || !pool || length_ns < least_stall_ns(place))
		return JUDGED_ORDINARY;
	if (pool->total_ns < WARM_UP_NS && !is_final)
		return is_rare(usual, place, length_ns, WARM_UP_NS) ? JUDGED_TOO_SOON
								    : JUDGED_ORDINARY;

	struct histogram shorter = unlike_waits(place, length_ns);

	*usual_ns = histogram_percentile(&shorter, 0.5);
	if (!needs_no_precedent(key) && !has_precedent(place, pool, &shorter))
		return JUDGED_ORDINARY;
	if (length_ns < *usual_ns * LEAST_FACTOR ||
	    !is_rare(usual, place, length_ns, pool->total_ns))
		return JUDGED_ORDINARY;
	return JUDGED_STALL;
}

void usual_clear(struct usual *usual)
{
	map_for_each(struct place, place, &usual->places)
		free_place(usual, place);
	map_clear(&usual->places);
	map_clear(&usual->pools);
}
