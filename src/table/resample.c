/* Resamples the light entries of a tick. */
#include "table/resample.h"

#include <math.h>
#include <string.h>

#include "symbols/callers.h"

/* Idle time is most of all time, and matters least. */
#define IDLE_DIVISOR 4
#define BUCKETS_PER_BIN 8 /* which leaves a bin for each doubling */
#define KEPT_BITS 7

struct thread_weight {
	uint32_t pid, tid;
	uint64_t busy_ns;
};

static int compare_threads(const void *left, const void *right)
{
	const struct thread_weight *a = left, *b = right;

	return a->busy_ns != b->busy_ns ? COMPARE(b->busy_ns, a->busy_ns) : COMPARE(a->tid, b->tid);
}

bool tick_find_busiest_threads(const struct tick *tick, const struct entry_type *type, size_t limit,
			       struct map *ids)
{
	struct map by_tid = { 0 };
	VECTOR(struct thread_weight) threads = { 0 };

	map_for_each(const struct stats, entry, &tick->entries) {
		const struct key *key = map_key(entry);

		if (!key->tid)
			continue;

		struct thread_weight *thread =
			map_obtain(&by_tid, &key->tid, sizeof(key->tid), sizeof(*thread), NULL);

		thread->pid = key->pid;
		thread->tid = key->tid;
		thread->busy_ns += entry_is_idle(type, key) ? entry->runnable_ns : entry->total_ns;
	}

	bool has_more = by_tid.count > limit;

	map_for_each(const struct thread_weight, thread, &by_tid)
		vector_push(&threads, *thread);
	vector_sort(&threads, compare_threads);
	for (size_t i = 0; has_more && i < limit && i < threads.count; i++) {
		map_obtain(ids, &threads.items[i].tid, sizeof(uint32_t), 0, NULL);
		map_obtain(ids, &threads.items[i].pid, sizeof(uint32_t), 0, NULL);
	}
	vector_free(&threads);
	map_clear(&by_tid);
	return has_more;
}

/* In a map of entries or of samples. The key may borrow from the entry's own. */
static void move_to(struct map *map, struct stats *entry, const struct key *key)
{
	bool is_new;
	struct stats *sum = map_obtain(map, key, sizeof(*key), sizeof(*sum), &is_new);

	if (sum == entry)
		return;
	if (is_new)
		key_hold(key);
	stats_merge(sum, entry);
	key_release(map_key(entry));
	stats_free(entry);
	map_remove(map, entry);
}

static void keep_threads_in(struct map *map, const struct map *ids)
{
	map_for_each(struct stats, entry, map) {
		struct key key = *(const struct key *)map_key(entry);

		if (!key.tid || map_find(ids, &key.tid, sizeof(key.tid)))
			continue;
		key.tid = 0;
		if (!map_find(ids, &key.pid, sizeof(key.pid)))
			key.pid = 0;
		/* A kernel thread has its CPU after a slash. */
		if (strchr(key.process, '/'))
			name_keep_prefix(key.process);
		if (strcmp(key.comm, key.process) != 0)
			name_keep_prefix(key.comm);
		move_to(map, entry, &key);
	}
}

void tick_keep_threads(struct tick *tick, const struct map *ids)
{
	keep_threads_in(&tick->entries, ids);
	keep_threads_in(&tick->samples, ids);
	tick->is_downsampled = true;
	tick->has_footprint = false;
}

/* An entry's time moves only to another of the same stratum. */
static uint64_t stratum_of(const struct entry_type *type, const struct key *key)
{
	struct party thread = key_party(key);
	uint64_t rest[] = { key->kind,
			    key->cpu,
			    key->overflow,
			    (uintptr_t)key->cgroup,
			    key->stack ? 1 : (uintptr_t)key->name,
			    type->object_id ? type->object_id(key) : 0,
			    type->counter ? type->counter(key) : 0,
			    entry_cause(type, key).reason };

	return hash_bytes(rest, sizeof(rest), hash_bytes(&thread, sizeof(thread), 0));
}

struct candidate {
	uint64_t stratum;
	uint64_t function; /* those of one function are drawn together, which keeps its total close
			    */
	struct stats *entry;
};

typedef VECTOR(struct candidate) candidate_list;

static uint64_t function_of(const struct key *key)
{
	const struct frame *function = stack_running_function(stack_resolved(key->stack));

	return function ? frame_hash_function(function) : key->address;
}

static int compare_weights(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(b->entry->total_ns, a->entry->total_ns);
}

static int compare_places(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->stratum != b->stratum)
		return COMPARE(a->stratum, b->stratum);
	return COMPARE(a->function, b->function);
}

/* Gives the time of all to one of them. */
static void draw_one(struct map *map, const struct candidate *few, size_t count, uint64_t total_ns)
{
	double left_ns = drand48() * (double)total_ns;
	size_t drawn = 0;

	while (drawn + 1 < count && (left_ns -= (double)few[drawn].entry->total_ns) >= 0)
		drawn++;
	for (size_t i = 0; i < count; i++)
		move_to(map, few[i].entry, map_key(few[drawn].entry));
	few[drawn].entry->sampled |= count > 1;
}

/* One that is heavier than an even share of the rest stays as it is. */
static void resample(struct map *map, candidate_list *candidates, size_t limit)
{
	uint64_t light_ns = 0;
	size_t heavy = 0;

	if (!limit || candidates->count <= limit)
		return;
	vector_sort(candidates, compare_weights);
	vector_for_each(each, candidates)
		light_ns += each->entry->total_ns;
	for (; heavy + 1 < limit &&
	       candidates->items[heavy].entry->total_ns > light_ns / (limit - heavy);
	     heavy++)
		light_ns -= candidates->items[heavy].entry->total_ns;

	struct candidate *light = candidates->items + heavy;
	size_t count = candidates->count - heavy, first = 0;
	uint64_t share_ns = MAX(light_ns / (limit - heavy), 1), gathered_ns = 0;

	qsort(light, count, sizeof(*light), compare_places);
	for (size_t i = 0; i < count; i++) {
		gathered_ns += light[i].entry->total_ns;
		if (gathered_ns < share_ns && i + 1 < count &&
		    light[i + 1].stratum == light[i].stratum)
			continue;
		draw_one(map, light + first, i + 1 - first, gathered_ns);
		first = i + 1;
		gathered_ns = 0;
	}
}

/* The bits that it clears would be noise, which does not compress. */
static double rounded(double value)
{
	int exponent;
	double fraction = frexp(value, &exponent);

	return ldexp(round(ldexp(fraction, KEPT_BITS)), exponent - KEPT_BITS);
}

static void coarsen(struct histogram *histogram)
{
	struct histogram coarse = { 0 };
	double weight = 0, total_ns = 0;

	for (uint32_t i = 0; i < histogram->count; i++) {
		const struct bin *bin = &histogram->bins[i];

		weight += bin->weight;
		total_ns += bin->weight * bin->mean_ns;
		if (i + 1 < histogram->count &&
		    bin[1].bucket / BUCKETS_PER_BIN == bin->bucket / BUCKETS_PER_BIN)
			continue;
		if (weight > 0)
			histogram_add(&coarse, (uint64_t)rounded(total_ns / weight),
				      rounded(weight));
		weight = total_ns = 0;
	}
	histogram_free(histogram);
	*histogram = coarse;
}

static void resample_map(struct map *map, const struct entry_type *type, size_t limit)
{
	candidate_list busy = { 0 }, idle = { 0 };

	map_for_each(struct stats, entry, map) {
		const struct key *key = map_key(entry);
		candidate_list *list = entry_is_idle(type, key) ? &idle : &busy;

		if (key->stack || key->address)
			vector_push(list, (struct candidate){ .stratum = stratum_of(type, key),
							      .function = function_of(key),
							      .entry = entry });
	}
	resample(map, &busy, limit);
	resample(map, &idle, limit / IDLE_DIVISOR);
	vector_free(&busy);
	vector_free(&idle);
	map_for_each(struct stats, entry, map)
		coarsen(&entry->histogram);
	map_shrink(map);
}

/* A sample is only a weight, and nobody is shown its own figures. */
static void round_sample(struct stats *sample)
{
	sample->total_ns = (uint64_t)rounded((double)sample->total_ns);
	sample->runnable_ns = (uint64_t)rounded((double)sample->runnable_ns);
	sample->seen =
		(struct extremes){ .min_ns = (uint64_t)rounded((double)sample->seen.min_ns),
				   .max_ns = (uint64_t)rounded((double)sample->seen.max_ns) };
}

void tick_resample(struct tick *tick, const struct entry_type *type, size_t limit)
{
	resample_map(&tick->entries, type, limit);
	resample_map(&tick->samples, type, limit);
	map_for_each(struct stats, sample, &tick->samples)
		round_sample(sample);
	tick->has_footprint = false;
}
