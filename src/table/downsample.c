/* Measures a tick's memory, and reduces it by merging its lightest entries. See compaction.h. */
#include <string.h>

#include "base/pacer.h"
#include "table/compaction.h"

#define ENTRY_OVERHEAD_BYTES 64 /* the map's and the allocator's */

struct ranked {
	uint64_t weight, address;
	struct stats *entry;
};

typedef VECTOR(struct ranked) ranking;

static int compare_ranks(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	if (a->weight != b->weight)
		return COMPARE(b->weight, a->weight);
	return COMPARE(a->address, b->address);
}

static bool is_idle(const struct entry_type *type, const struct key *key)
{
	return type->is_idle && type->is_idle(key);
}

/* Gives each entry the count of all entries at its address, so that they sort together. */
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

/* What is left of a key once it is downsampled. */
static struct key downsampled_key(const struct entry_type *type, const struct key *key,
				  bool keeps_stack)
{
	struct key rest = { .kind = key->kind, .cpu = key->cpu, .overflow = 1 };

	if (keeps_stack && key->stack) {
		rest.stack = key->stack;
		rest.object = key->object;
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
	struct footprint *entries = &tick->footprint;

	if (!tick->has_footprint) {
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
		tick->has_footprint = true;
	}

	size_t fact_bytes = ENTRY_OVERHEAD_BYTES + sizeof(struct fact) + sizeof(struct fact_sums);

	return (struct footprint){ .residue_bytes = entries->residue_bytes,
				   .reducible_bytes = entries->reducible_bytes +
						      tick->facts.count * fact_bytes +
						      tick->directs.count * sizeof(struct direct) };
}

/* The lightest entries of those with no stack keep only what the estimator needs. */
static void merge_lightest_unsampled(struct tick *tick, size_t kept)
{
	ranking ranks = { 0 };

	map_for_each(struct stats, entry, &tick->entries) {
		const struct key *key = map_key(entry);
		uint64_t weight_ns = key->hint == HINT_PARKED ? 0 : entry->total_ns;

		if (is_unsampled(key, entry->sites) && key->tid)
			vector_push(&ranks, (struct ranked){ .weight = weight_ns, .entry = entry });
		pacer_step();
	}
	vector_sort(&ranks, compare_ranks);
	for (size_t i = kept; i < ranks.count; i++) {
		struct key rest = *(const struct key *)map_key(ranks.items[i].entry);

		rest.tid = 0;
		rest.overflow = 1;
		rest.culprit = (struct culprit){ 0 };
		name_keep_prefix(rest.comm);
		tick_move_entry(tick, ranks.items[i].entry, &rest);
		pacer_step();
	}
	tick->is_downsampled |= kept < ranks.count;
	vector_free(&ranks);
}

static void add_estimate(void *tick, const struct key *key, const struct stats *stats)
{
	stats_merge(tick_entry(tick, key), stats);
}

/* An entry that has lost its thread could find no pool later, so the estimator runs now. */
static void apply_samples(struct tick *tick, const struct entry_type *type)
{
	struct tick former = *tick;
	struct history alone = { .type = type, .ticks = { .items = &former, .count = 1 } };

	tick->entries = tick->samples = (struct map){ 0 };
	former.directs = (direct_list){ 0 };
	former.facts = (struct map){ 0 };
	history_visit(&alone, tick_window(&former), add_estimate, tick);
	tick_free(&former);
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
	map_for_each(const struct stats, entry, &tick->entries) {
		if (is_residue(map_key(entry)))
			tick->residue++;
	}
	vector_free(&ranks);
}

void tick_keep_longest_directs(struct tick *tick, size_t kept)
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
	facts_trim(&tick->facts, limit / 4);
	limit -= tick->facts.count;

	size_t entries = tick_size(tick) - tick->directs.count - tick->facts.count;

	tick_keep_longest_directs(tick, MAX(limit - MIN(limit, entries), limit / 4));
	limit -= tick->directs.count;
	if (tick->samples.count) {
		merge_lightest_unsampled(tick, limit / 2);
		apply_samples(tick, type);
		entries = tick->entries.count;
	}
	if (entries > limit && !type->keeps_addresses_whole)
		downsample_lightest(tick, type, limit * 3 / 4, true);
	downsample_lightest(tick, type, limit, false);
	map_shrink(&tick->entries);
}
