/* Keeps the ticks and open waits of a history, within limits on the size of a tick. */
#include "table/history.h"

#include <string.h>

#include "base/pacer.h"
#include "table/retries.h"

/* In a tick with this many entries, new keys lose their culprit, and then all but their stack. */
#define CULPRIT_ENTRY_LIMIT 65536
#define ENTRY_LIMIT 262144
#define SAMPLE_LIMIT 131072
#define OVERFLOW_STACK_LIMIT 32768

void losses_add(struct losses *losses, const struct losses *other)
{
	losses->lost += other->lost;
	losses->unmatched += other->unmatched;
	losses->direct_dropped += other->direct_dropped;
	losses->untraced_ns += other->untraced_ns;
	losses->longest_gap_ns = MAX(losses->longest_gap_ns, other->longest_gap_ns);
}

void tick_add_fact(struct tick *tick, const struct fact *fact, struct fact_sums sums)
{
	tick->losses.lost += !facts_add(&tick->facts, fact, sums);
}

struct stats *tick_entry(struct tick *tick, const struct key *key)
{
	struct key overflow = { .kind = key->kind, .cpu = key->cpu, .overflow = 1 };
	struct key without_culprit;
	bool created;

	/* Pairs of a waiter and a waker can far outnumber either. */
	if (tick->entries.count >= CULPRIT_ENTRY_LIMIT && key->culprit.context &&
	    !map_find(&tick->entries, key, sizeof(*key))) {
		without_culprit = *key;
		without_culprit.culprit = (struct culprit){ 0 };
		key = &without_culprit;
	}
	/* Most often it is threads or addresses that are many, so the stack is the last to go. */
	if (tick->entries.count >= ENTRY_LIMIT && !map_find(&tick->entries, key, sizeof(*key))) {
		overflow.stack = key->stack;
		if (tick->entries.count >= ENTRY_LIMIT + OVERFLOW_STACK_LIMIT &&
		    !map_find(&tick->entries, &overflow, sizeof(overflow)))
			overflow.stack = NULL;
		key = &overflow;
	}

	struct stats *stats =
		map_obtain(&tick->entries, key, sizeof(*key), sizeof(*stats), &created);

	if (created)
		key_hold(key);
	tick->has_footprint = false;
	return stats;
}

void tick_remove_entry(struct tick *tick, struct stats *entry)
{
	key_release(map_key(entry));
	stats_free(entry);
	map_remove(&tick->entries, entry);
	tick->has_footprint = false;
}

/* Out of the map first, so that a full tick has room for it again. */
void tick_move_entry(struct tick *tick, struct stats *entry, const struct key *key)
{
	struct key former = *(const struct key *)map_key(entry);
	struct stats moved = *entry;

	map_remove(&tick->entries, entry);
	stats_merge(tick_entry(tick, key), &moved);
	stats_free(&moved);
	key_release(&former);
}

static int compare_lengths(const void *left, const void *right)
{
	const struct direct *a = left, *b = right;

	return COMPARE(b->duration_ns, a->duration_ns);
}

void directs_sort_longest_first(direct_list *directs)
{
	vector_sort(directs, compare_lengths);
}

void tick_add_direct(struct tick *tick, const struct direct *direct)
{
	if (tick->directs.count >= DIRECT_LIMIT) {
		tick->losses.direct_dropped++;
		return;
	}
	key_hold(&direct->key);
	vector_push(&tick->directs, *direct);
}

void tick_free(struct tick *tick)
{
	map_for_each(struct stats, entry, &tick->entries)
		tick_remove_entry(tick, entry);
	map_clear(&tick->entries);
	tick_clear_samples(tick);
	vector_for_each(direct, &tick->directs)
		key_release(&direct->key);
	vector_free(&tick->directs);
	facts_clear(&tick->facts);
}

struct direct open_wait_as_direct(const struct open_wait *open_wait, uint64_t until_ns)
{
	bool open = !open_wait->end_ns || open_wait->end_ns > until_ns;
	uint64_t start_ns = open_wait_first_start_ns(open_wait);

	return (struct direct){ .key = open_wait->key,
				.start_ns = start_ns,
				.duration_ns = (open ? until_ns : open_wait->end_ns) - start_ns,
				.woken_ns = open_wait->woken_ns,
				.cpu = open_wait->cpu,
				.open = open,
				.began_before_tracing = open_wait->began_before_tracing };
}

bool open_wait_clip(const struct open_wait *open_wait, struct window window, struct stats *stats)
{
	if (!open_wait_touches(open_wait, window))
		return false;

	struct direct so_far = open_wait_as_direct(open_wait, window.end_ns);
	uint64_t from_ns = MAX(open_wait->start_ns, window.start_ns);
	uint64_t to_ns = so_far.start_ns + so_far.duration_ns;
	uint64_t counted_ns =
		open_wait->first_start_ns ? open_wait->first_start_ns : open_wait->noticed_ns;
	/* Of the attempts at one wait, the first is counted, and the last has the length. */
	bool is_last = open_wait_is_last_attempt(open_wait, window);

	if (!open_wait->first_start_ns && counted_ns >= window.start_ns)
		stats->count++;
	if (is_last && counted_ns < window.start_ns)
		stats->carried_over++;
	if (so_far.open)
		stats->open++;
	stats->total_ns += to_ns - from_ns;
	stats->runnable_ns += runnable_part(from_ns, open_wait->woken_ns, to_ns);
	stats->sites |= open_wait->sites;
	stats->sequence = MAX(stats->sequence, open_wait->sequence);
	if (is_last)
		stats_observe(stats, so_far.start_ns, so_far.duration_ns,
			      open_wait->began_before_tracing, 1);
	return true;
}

void history_remove_open_wait(struct history *history, struct open_wait *open_wait)
{
	key_release(&open_wait->key);
	map_remove(&history->open_waits, open_wait);
}

void history_clear(struct history *history)
{
	vector_for_each(tick, &history->ticks)
		tick_free(tick);
	vector_free(&history->ticks);
	map_for_each(struct open_wait, open_wait, &history->open_waits)
		history_remove_open_wait(history, open_wait);
	map_clear(&history->open_waits);
}

struct window history_window(const struct history *history, uint64_t after_ns, uint64_t until_ns)
{
	struct window window = { .start_ns = until_ns, .end_ns = until_ns };
	bool found = false;

	vector_for_each(tick, &history->ticks) {
		if (tick->start_ns < after_ns || tick->end_ns > until_ns)
			continue;
		if (!found)
			window.start_ns = tick->start_ns;
		window.end_ns = tick->end_ns;
		found = true;
	}
	return window;
}

bool history_is_downsampled(const struct history *history, struct window window)
{
	vector_for_each(tick, &history->ticks) {
		if (tick->is_downsampled && tick_lies_within(tick, window))
			return true;
	}
	return false;
}

static void remove_sample(struct tick *tick, struct stats *sample)
{
	key_release(map_key(sample));
	stats_free(sample);
	map_remove(&tick->samples, sample);
}

void tick_clear_samples(struct tick *tick)
{
	map_for_each(struct stats, sample, &tick->samples)
		remove_sample(tick, sample);
	map_clear(&tick->samples);
	tick->has_footprint = false;
}

static void resolve_samples(struct tick *tick)
{
	map_for_each(struct stats, sample, &tick->samples) {
		const struct key *handles = map_key(sample);
		struct key key = key_resolved(handles);

		pacer_step();
		if (key_is_pending(handles)) {
			tick->is_resolved = false;
		} else if (memcmp(&key, handles, sizeof(key)) != 0) {
			tick_add_sample(tick, &key, sample, BY_EVERYTHING);
			remove_sample(tick, sample);
		}
	}
}

void tick_resolve(struct tick *tick)
{
	tick->is_resolved = true;
	map_for_each(struct stats, entry, &tick->entries) {
		struct key handles = *(const struct key *)map_key(entry),
			   key = key_resolved(&handles);

		pacer_step();
		if (key_is_pending(&handles)) {
			tick->is_resolved = false;
			continue;
		}
		if (memcmp(&key, &handles, sizeof(key)) != 0)
			tick_move_entry(tick, entry, &key);
	}
	resolve_samples(tick);
	vector_for_each(direct, &tick->directs)
		key_resolve(&direct->key);
}

void history_resolve(struct history *history)
{
	vector_for_each(tick, &history->ticks) {
		if (!tick->is_resolved)
			tick_resolve(tick);
	}
	history_join_retries(history);
}

void history_forget(struct history *history, struct window window)
{
	size_t kept = 0;

	vector_for_each(tick, &history->ticks) {
		if (tick_lies_within(tick, window))
			tick_free(tick);
		else
			history->ticks.items[kept++] = *tick;
	}
	history->ticks.count = kept;
	map_for_each(struct open_wait, open_wait, &history->open_waits) {
		if (open_wait_lies_within(open_wait, window))
			history_remove_open_wait(history, open_wait);
	}
}

static struct key merged_key(const struct key *key, uint32_t fields)
{
	struct key merged = *key;

	merged.tid = fields & BY_TID ? key->tid : 0;
	merged.pid = fields & BY_PID ? key->pid : 0;
	merged.address = fields & BY_ADDRESS ? key->address : 0;
	merged.own = fields & (BY_ADDRESS | BY_OBJECT_ID) ? key->own : 0;
	return merged;
}

struct stats *tick_merged_entry(struct tick *tick, const struct key *key, uint32_t fields)
{
	struct key merged = merged_key(key, fields);

	return tick_entry(tick, &merged);
}

/*
 * Dropping a sample loses no time: the totals are in the entries, and the other samples divide
 * them.
 */
void tick_add_sample(struct tick *tick, const struct key *key, const struct stats *stats,
		     uint32_t fields)
{
	struct key merged = merged_key(key, fields);
	bool created = false;
	struct stats *sample;

	if (tick->samples.count < SAMPLE_LIMIT)
		sample = map_obtain(&tick->samples, &merged, sizeof(merged), sizeof(*sample),
				    &created);
	else
		sample = map_find(&tick->samples, &merged, sizeof(merged));
	if (!sample)
		return;
	if (created)
		key_hold(&merged);
	stats_merge(sample, stats);
	tick->has_footprint = false;
}
