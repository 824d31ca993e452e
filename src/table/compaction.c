/* Makes old history smaller. */
#include "table/compaction.h"

#include <string.h>

#include "base/pacer.h"
#include "table/retries.h"

#define ENTRY_OVERHEAD_BYTES 64 /* the map's and the allocator's */

static void absorb(struct tick *tick, struct tick *later, uint32_t fields)
{
	map_for_each(struct stats, entry, &later->entries) {
		stats_merge(tick_merged_entry(tick, map_key(entry), fields), entry);
		tick_remove_entry(later, entry);
		pacer_step();
	}
	map_for_each(const struct stats, sample, &later->samples) {
		tick_add_sample(tick, map_key(sample), sample, fields);
		pacer_step();
	}
	vector_for_each(direct, &later->directs)
		tick_add_direct(tick, direct);
	losses_add(&tick->losses, &later->losses);
	tick->end_ns = later->end_ns;
	tick->is_resolved &= later->is_resolved;
	tick->is_downsampled |= later->is_downsampled;
	tick->residue = MAX(tick->residue, later->residue);
	tick_free(later);
}

/* The next attempt at a wait needs a tick to show itself, and its stack some time to be named. */
static bool may_yet_be_retried(const struct history *history, const struct open_wait *open_wait,
			       struct window window)
{
	return open_wait->timed_out && !open_wait->is_retried &&
	       window.end_ns - open_wait->end_ns < RETRY_PATIENCE_NS &&
	       awaits_lock(history, &open_wait->key);
}

/* A deadlock is known only by its open waits. */
static bool can_fold(const struct history *history, struct open_wait *open_wait,
		     struct window window)
{
	return !open_wait->cycle && open_wait_lies_within(open_wait, window) &&
	       key_resolve(&open_wait->key) && !may_yet_be_retried(history, open_wait, window);
}

static void list_if_long(struct tick *tick, const struct open_wait *open_wait,
			 uint64_t threshold_ns)
{
	struct direct direct = open_wait_as_direct(open_wait, tick->end_ns);

	if (!open_wait->is_retried && direct.duration_ns >= threshold_ns)
		tick_add_direct(tick, &direct);
}

static void join(struct history *history, size_t index, size_t count, uint32_t fields,
		 uint64_t threshold_ns)
{
	struct tick *first = &history->ticks.items[index];

	for (size_t i = 1; i < count; i++)
		absorb(first, &first[i], fields);
	memmove(first + 1, first + count, (history->ticks.count - index - count) * sizeof(*first));
	history->ticks.count -= count - 1;
	map_for_each(struct open_wait, open_wait, &history->open_waits) {
		pacer_step();
		if (!can_fold(history, open_wait, tick_window(first)))
			continue;
		open_wait_clip(open_wait, tick_window(first),
			       tick_merged_entry(first, &open_wait->key, fields));
		list_if_long(first, open_wait, threshold_ns);
		history_remove_open_wait(history, open_wait);
	}
}

void history_join(struct history *history, struct window window, uint64_t threshold_ns)
{
	size_t first = 0, count = 0;

	vector_for_each(tick, &history->ticks) {
		first += tick->start_ns < window.start_ns;
		count += tick_lies_within(tick, window);
	}
	if (count)
		join(history, first, count, BY_EVERYTHING, threshold_ns);
}

void history_merge(struct history *history, uint32_t fields, uint64_t threshold_ns)
{
	size_t count = 1;

	while (count < history->ticks.count && history->ticks.items[count].is_resolved)
		count++;
	if (history->ticks.count)
		join(history, 0, count, fields, threshold_ns);
}

/*
 * The tick that has counted the wait gets its length.
 * The others get only their part of the time.
 */
static void dissolve(struct history *history, const struct open_wait *open_wait,
		     uint64_t threshold_ns)
{
	size_t index = vector_count_up_to(&history->ticks, open_wait->start_ns);
	struct tick *last = NULL;

	for (index -= !!index; index < history->ticks.count; index++) {
		struct tick *tick = &history->ticks.items[index];
		struct stats part = { 0 };

		if (tick->start_ns >= open_wait->end_ns)
			break;
		if (!open_wait_clip(open_wait, tick_window(tick), &part))
			continue;
		stats_free(&part);
		part.open = part.carried = 0;
		part.count = !last && !open_wait->first_start_ns &&
			     open_wait->noticed_ns >= tick->start_ns;
		stats_observe(&part, open_wait_first_start_ns(open_wait),
			      open_wait->end_ns - open_wait_first_start_ns(open_wait),
			      open_wait->began_before_tracing, !last && !open_wait->is_retried);
		stats_merge(tick_entry(tick, &open_wait->key), &part);
		stats_free(&part);
		last = tick;
	}
	if (last)
		list_if_long(last, open_wait, threshold_ns);
}

void history_dissolve_open_waits(struct history *history, struct window window,
				 uint64_t threshold_ns)
{
	map_for_each(struct open_wait, open_wait, &history->open_waits) {
		pacer_step();
		if (!can_fold(history, open_wait, window))
			continue;
		dissolve(history, open_wait, threshold_ns);
		history_remove_open_wait(history, open_wait);
	}
}

struct ranked {
	uint64_t weight, address;
	struct stats *entry;
};

typedef VECTOR(struct ranked) ranking;

static int compare_ranks(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight)
				      : COMPARE(a->address, b->address);
}

static bool is_idle(const struct entry_type *type, const struct key *key)
{
	return type->is_idle && type->is_idle(key);
}

static void weigh_addresses(ranking *ranks)
{
	struct map samples = { 0 };

	vector_for_each(each, ranks)
		*(uint64_t *)map_obtain(&samples, &each->address, sizeof(uint64_t),
					sizeof(uint64_t), NULL) += each->entry->count;
	vector_for_each(each, ranks)
		each->weight = *(uint64_t *)map_find(&samples, &each->address, sizeof(uint64_t));
	map_clear(&samples);
}

/* What is left of a key that gives way. */
static struct key downsampled_key(const struct entry_type *type, const struct key *key,
				  bool keeps_stack)
{
	struct key rest = { .kind = key->kind, .cpu = key->cpu, .overflow = 1 };

	if (keeps_stack && key->stack) {
		rest.stack = key->stack;
		rest.hint = key->hint;
	}
	if (type->downsample)
		type->downsample(key, &rest);
	return rest;
}

static bool is_residue(const struct key *key)
{
	return key->overflow && !key->stack && !key->tid && !key->name;
}

static size_t entry_bytes(const struct stats *stats)
{
	return ENTRY_OVERHEAD_BYTES + sizeof(struct key) + stats_bytes(stats);
}

struct footprint tick_footprint(struct tick *tick)
{
	struct footprint *entries = &tick->of_entries;

	if (!tick->is_weighed) {
		*entries = (struct footprint){ 0 };
		map_for_each(const struct stats, entry, &tick->entries) {
			if (is_residue(map_key(entry)))
				entries->residue_bytes += entry_bytes(entry);
			else
				entries->reducible_bytes += entry_bytes(entry);
			pacer_step();
		}
		map_for_each(const struct stats, sample, &tick->samples)
			entries->reducible_bytes += entry_bytes(sample);
		tick->is_weighed = true;
	}
	return (struct footprint){ .residue_bytes = entries->residue_bytes,
				   .reducible_bytes = entries->reducible_bytes +
						      tick->directs.count * sizeof(struct direct) };
}

/* The lightest entries of those with no stack keep only what the estimator needs. */
static void merge_lightest_unsampled(struct tick *tick, size_t kept)
{
	ranking ranks = { 0 };

	map_for_each(struct stats, entry, &tick->entries) {
		const struct key *key = map_key(entry);

		if (is_unsampled(key, entry->sites) && key->tid)
			vector_push(&ranks, (struct ranked){ .weight = key->hint == HINT_PARKED
									       ? 0
									       : entry->total_ns,
							     .entry = entry });
		pacer_step();
	}
	vector_sort(&ranks, compare_ranks);
	for (size_t i = kept; i < ranks.count; i++) {
		struct key rest = *(const struct key *)map_key(ranks.items[i].entry);

		rest.tid = 0;
		rest.overflow = 1;
		rest.culprit = (struct culprit){ 0 };
		name_keep_stem(rest.comm);
		tick_move_entry(tick, ranks.items[i].entry, &rest);
		pacer_step();
	}
	tick->is_downsampled |= kept < ranks.count;
	vector_free(&ranks);
}

static void add_piece(void *tick, const struct key *key, const struct stats *stats)
{
	stats_merge(tick_entry(tick, key), stats);
}

/* An entry that has lost its thread could find no pool later, so the samples are spent now. */
static void spend_samples(struct tick *tick, const struct entry_type *type)
{
	struct tick spent = *tick;
	struct history alone = { .type = type, .ticks = { .items = &spent, .count = 1 } };

	tick->entries = tick->samples = (struct map){ 0 };
	spent.directs = (direct_list){ 0 };
	history_visit(&alone, tick_window(&spent), add_piece, tick);
	tick_free(&spent);
}

static void downsample_lightest(struct tick *tick, const struct entry_type *type, size_t kept,
				bool keeps_stacks)
{
	ranking ranks = { 0 };

	map_for_each(struct stats, entry, &tick->entries) {
		const struct key *key = map_key(entry);

		if (is_residue(key))
			continue;
		vector_push(&ranks,
			    (struct ranked){ .weight = is_idle(type, key) ? 0 : entry->total_ns,
					     .address = key->address,
					     .entry = entry });
		pacer_step();
	}
	if (type->keeps_addresses_whole)
		weigh_addresses(&ranks);
	vector_sort(&ranks, compare_ranks);
	while (type->keeps_addresses_whole && kept && kept < ranks.count &&
	       ranks.items[kept - 1].address == ranks.items[kept].address)
		kept--;
	for (size_t i = kept; i < ranks.count; i++) {
		struct stats *entry = ranks.items[i].entry;
		struct key rest = downsampled_key(type, map_key(entry), keeps_stacks);

		if (memcmp(&rest, map_key(entry), sizeof(rest)) != 0)
			tick_move_entry(tick, entry, &rest);
		pacer_step();
	}
	tick->is_downsampled |= kept < ranks.count;
	tick->residue = 0;
	map_for_each(const struct stats, entry, &tick->entries)
		tick->residue += is_residue(map_key(entry));
	vector_free(&ranks);
}

static void keep_longest_directs(struct tick *tick, size_t kept)
{
	direct_list *directs = &tick->directs;

	if (directs->count <= kept)
		return;
	directs_sort_longest_first(directs);
	tick->losses.direct_dropped += directs->count - kept;
	while (directs->count > kept)
		key_release(&directs->items[--directs->count].key);
	vector_shrink(directs);
}

void tick_downsample(struct tick *tick, const struct entry_type *type, size_t limit)
{
	size_t entries = tick_size(tick) - tick->directs.count;

	keep_longest_directs(tick, MAX(limit - MIN(limit, entries), limit / 4));
	limit -= tick->directs.count;
	if (tick->samples.count) {
		merge_lightest_unsampled(tick, limit / 2);
		spend_samples(tick, type);
		entries = tick->entries.count;
	}
	if (entries > limit && !type->keeps_addresses_whole)
		downsample_lightest(tick, type, limit * 3 / 4, true);
	downsample_lightest(tick, type, limit, false);
	map_shrink(&tick->entries);
}
