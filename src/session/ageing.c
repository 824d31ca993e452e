/* Keeps the history of a long run small. */
#include "session/ageing.h"

#include <unistd.h>

#include "base/file.h"
#include "base/heap.h"
#include "base/units.h"
#include "table/compaction.h"

/* Live, these apply to what is older than the recent slices and outside the paused window. */
#define SLICE_LIMIT 160
#define OPEN_WAIT_BYTES 512 /* generously */
#define LEAST_TICK_SIZE 8
/* The cap on memory leaves this much history, even if something else takes the rest. */
#define LEAST_BYTES (8U << 20)
#define RECENT_NS (11 * NS_PER_SECOND)
/* Past this, recent slices are joined too, so that a refresh has fewer entries to add up. */
#define RECENT_ENTRY_LIMIT 65536
#define LONGEST_RECENT_NS (11 * NS_PER_SECOND / 2)
/* A recording is never downsampled, so where it has many rows it gets few slices. */
#define RECORDING_ENTRY_LIMIT 262144
/* A summary's entries have wide histograms, and a store can be zoomed into. */
#define STORE_ENTRY_LIMIT 110000

static void join_slices(struct dataset *dataset, timeline *slices, size_t index)
{
	struct slice *slice = &slices->items[index];

	slice->window.end_ns = slice[1].window.end_ns;
	for (size_t i = 0; i < view_count; i++)
		slice->peaks[i] = MAX(slice->peaks[i], slice[1].peaks[i]);
	slices->count--;
	memmove(slice + 1, slice + 2, (slices->count - index - 1) * sizeof(*slice));
	for (size_t i = 0; i < view_count; i++)
		history_join(&dataset->views[i].aggregator.history, slice->window,
			     dataset_is_live(dataset) ? dataset->views[i].threshold_ns : 0);
}

/* What may be made smaller: the time before `end_ns`, but for a window that the user has paused. */
struct past {
	uint64_t end_ns;
	struct window paused;
};

static bool is_past(struct past past, struct window window)
{
	return window.end_ns <= past.end_ns &&
	       (window.end_ns <= past.paused.start_ns || window.start_ns >= past.paused.end_ns);
}

/* If more than `limit` pairs may be joined, joins the one that is shortest for its age. */
static bool join_a_pair(struct dataset *dataset, timeline *slices, struct past past, size_t limit)
{
	size_t pairs = 0, best = 0;
	double least = 0;

	for (size_t i = 0; i + 1 < slices->count; i++) {
		const struct slice *slice = &slices->items[i];
		struct window pair = { .start_ns = slice->window.start_ns,
				       .end_ns = slice[1].window.end_ns };
		uint64_t age_ns =
			dataset_is_live(dataset) ? MAX(dataset->time_ns - pair.end_ns, 1) : 1;
		double cost = (double)window_length_ns(pair) / (double)age_ns;

		if (!is_past(past, pair))
			continue;
		if (!pairs || cost < least) {
			least = cost;
			best = i;
		}
		pairs++;
	}
	if (pairs > limit)
		join_slices(dataset, slices, best);
	return pairs > limit;
}

static size_t count_entries(const struct dataset *dataset, struct past past)
{
	size_t entries = 0;

	for (size_t i = 0; i < view_count; i++) {
		vector_for_each(tick, &dataset->views[i].aggregator.history.ticks)
			entries += is_past(past, tick_window(tick)) ? tick_size(tick) : 0;
	}
	return entries;
}

/* About what the past ticks would take if none had more than `limit` entries. */
static struct footprint weigh(struct dataset *dataset, struct past past, size_t limit)
{
	struct footprint sum = { 0 };

	for (size_t i = 0; i < view_count; i++) {
		vector_for_each(tick, &dataset->views[i].aggregator.history.ticks) {
			if (!is_past(past, tick_window(tick)))
				continue;

			struct footprint own = tick_footprint(tick);
			size_t size = MAX(tick_size(tick), 1);

			sum.residue_bytes += own.residue_bytes;
			sum.reducible_bytes += own.reducible_bytes * MIN(size, limit) / size;
		}
	}
	return sum;
}

static void fold_open_waits(struct dataset *dataset, struct past past, size_t budget)
{
	struct window parts[] = { { .end_ns = MIN(past.paused.start_ns, past.end_ns) },
				  { .start_ns = past.paused.end_ns, .end_ns = past.end_ns } };

	for (size_t i = 0; i < view_count; i++) {
		struct history *history = &dataset->views[i].aggregator.history;

		for (size_t part = 0;
		     part < ARRAY_SIZE(parts) && history->open_waits.count > budget; part++)
			history_fold_open_waits(history, parts[part],
						dataset->views[i].threshold_ns);
	}
}

/* The fullest ticks give way, and by more than is needed, so that this is seldom done. */
static void downsample_ticks(struct dataset *dataset, struct past past, size_t bytes)
{
	if (weigh(dataset, past, SIZE_MAX).reducible_bytes <= bytes)
		return;

	size_t limit = MAX(count_entries(dataset, past), LEAST_TICK_SIZE);

	while (limit > LEAST_TICK_SIZE &&
	       weigh(dataset, past, limit).reducible_bytes > bytes * 7 / 8)
		limit = limit * 7 / 8;
	for (size_t i = 0; i < view_count; i++) {
		struct history *history = &dataset->views[i].aggregator.history;

		vector_for_each(tick, &history->ticks) {
			if (is_past(past, tick_window(tick)) && tick_size(tick) > limit)
				tick_downsample(tick, history->type, limit);
		}
	}
}

static const struct past everything = { .end_ns = UINT64_MAX };

/* The same threads come back tick after tick, so this saves much, and costs only resolution in
 * time. */
static void join_recent(struct dataset *dataset, timeline *slices, struct past old)
{
	struct past closed = { .end_ns = dataset->previous_time_ns, .paused = old.paused };
	uint64_t longest_ns =
		MAX(LONGEST_RECENT_NS, 2 * governor_plan(&dataset->ctx->governor)->tick_ns);

	if (count_entries(dataset, everything) - count_entries(dataset, old) <= RECENT_ENTRY_LIMIT)
		return;
	for (size_t i = timeline_find(slices, old.end_ns); i + 1 < slices->count;) {
		const struct slice *slice = &slices->items[i];
		struct window pair = { .start_ns = slice->window.start_ns,
				       .end_ns = slice[1].window.end_ns };

		if (slice[1].is_final && is_past(closed, pair) &&
		    window_length_ns(pair) <= longest_ns)
			join_slices(dataset, slices, i);
		else
			i++;
	}
}

void age_history(struct dataset *dataset, timeline *slices, struct window paused, size_t bytes)
{
	/* A long tick leaves the window all at once, and so need not wait for the next. */
	uint64_t recent_ns = RECENT_NS - MIN((dataset->time_ns - dataset->previous_time_ns) / 4,
					     2 * NS_PER_SECOND);
	struct past past = { .end_ns = dataset->time_ns - MIN(dataset->time_ns, recent_ns),
			     .paused = paused };

	join_recent(dataset, slices, past);
	while (join_a_pair(dataset, slices, past, SLICE_LIMIT))
		continue;
	fold_open_waits(dataset, past, bytes / 4 / OPEN_WAIT_BYTES);

	/* On many CPUs the residue alone can pass the limit, and would leave no room for names. */
	size_t residue_bytes = MIN(weigh(dataset, past, SIZE_MAX).residue_bytes, bytes * 3 / 8);

	downsample_ticks(dataset, past, bytes * 3 / 4 - residue_bytes);
}

void age_recording(struct dataset *dataset, timeline *slices)
{
	size_t limit = dataset->store ? STORE_ENTRY_LIMIT : RECORDING_ENTRY_LIMIT;

	while (count_entries(dataset, everything) > limit &&
	       join_a_pair(dataset, slices, everything, 0))
		continue;
}

/* Less the pages of files and of BPF maps. */
static uint64_t resident_bytes(void)
{
	scoped_buffer struct buffer text = { 0 };
	uint64_t pages[3] = { 0 }; /* mapped, resident and shared */

	if (!read_file(&text, "/proc/self/statm"))
		return 0;

	char *next = text.bytes;

	for (size_t i = 0; next && i < ARRAY_SIZE(pages); i++)
		pages[i] = strtoull(next, &next, 10);
	return (pages[1] - pages[2]) * (uint64_t)sysconf(_SC_PAGESIZE);
}

/* Half of the cap is left for the next tick, for the tables that are built, and for fragmentation.
 */
void age_to_memory_cap(struct dataset *dataset)
{
	uint64_t cap = dataset->ctx->options.memory_bytes;
	uint64_t resident = resident_bytes();

	if (resident < cap / 2)
		return;

	uint64_t used = heap_used_bytes(resident);
	struct past closed = { .end_ns = dataset->time_ns };

	if (used < cap / 2)
		return;
	fold_open_waits(dataset, closed, 0);

	size_t bytes = weigh(dataset, closed, SIZE_MAX).reducible_bytes;
	size_t excess = MIN(bytes, used - cap * 3 / 8);

	downsample_ticks(dataset, closed, MAX(bytes - excess, LEAST_BYTES));
	context_warn(dataset->ctx,
		     "memory is short, so the lightest rows are summed under [other]. "
		     "Raise --max-memory, or watch fewer processes");
	heap_trim();
}
