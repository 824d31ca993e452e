/* Joins ticks, and folds ended open waits into them. downsample.c has the rest of compaction.h. */
#include "table/compaction.h"

#include <string.h>

#include "base/pacer.h"
#include "table/retries.h"

static void merge_tick(struct tick *tick, struct tick *later, uint32_t fields)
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
	facts_merge(&tick->facts, &later->facts, FACT_LIMIT);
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
		merge_tick(first, &first[i], fields);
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
		if (tick->start_ns < window.start_ns)
			first++;
		if (tick_lies_within(tick, window))
			count++;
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

void history_keep_longest_directs(struct history *history, size_t kept)
{
	direct_list all = { 0 }; /* it borrows their keys */
	size_t count = 0;

	vector_for_each(tick, &history->ticks)
		count += tick->directs.count;
	if (count <= kept)
		return;
	vector_for_each(tick, &history->ticks) {
		vector_for_each(direct, &tick->directs)
			vector_push(&all, *direct);
	}
	directs_sort_longest_first(&all);

	uint64_t shortest_ns = all.items[kept].duration_ns;
	size_t ties = 0; /* that there is room for */

	for (size_t i = 0; i < kept; i++)
		ties += all.items[i].duration_ns == shortest_ns;
	vector_for_each(tick, &history->ticks) {
		size_t longer = 0, equal = 0;

		vector_for_each(direct, &tick->directs) {
			longer += direct->duration_ns > shortest_ns;
			equal += direct->duration_ns == shortest_ns;
		}
		equal = MIN(equal, ties);
		ties -= equal;
		tick_keep_longest_directs(tick, longer + equal);
	}
	vector_free(&all);
}

/* The first tick gets the count and the length of the wait. The others get only their time. */
static void fold_into_ticks(struct history *history, const struct open_wait *open_wait,
			    uint64_t threshold_ns)
{
	size_t index = vector_count_up_to(&history->ticks, open_wait->start_ns);
	struct tick *last = NULL;

	if (index)
		index--;
	for (; index < history->ticks.count; index++) {
		struct tick *tick = &history->ticks.items[index];
		struct stats clipped = { 0 };

		if (tick->start_ns >= open_wait->end_ns)
			break;
		if (!open_wait_clip(open_wait, tick_window(tick), &clipped))
			continue;
		stats_free(&clipped);
		clipped.open = clipped.carried_over = 0;
		clipped.count = !last && !open_wait->first_start_ns &&
				open_wait->noticed_ns >= tick->start_ns;
		stats_observe(&clipped, open_wait_first_start_ns(open_wait),
			      open_wait->end_ns - open_wait_first_start_ns(open_wait),
			      open_wait->began_before_tracing, !last && !open_wait->is_retried);
		stats_merge(tick_entry(tick, &open_wait->key), &clipped);
		stats_free(&clipped);
		last = tick;
	}
	if (last)
		list_if_long(last, open_wait, threshold_ns);
}

void history_fold_open_waits(struct history *history, struct window window, uint64_t threshold_ns)
{
	map_for_each(struct open_wait, open_wait, &history->open_waits) {
		pacer_step();
		if (!can_fold(history, open_wait, window))
			continue;
		fold_into_ticks(history, open_wait, threshold_ns);
		history_remove_open_wait(history, open_wait);
	}
}
