/* Sums ticks, and shrinks the sum. */
#include "recording/store/summary.h"

#include "table/compaction.h"
#include "table/resample.h"

/* What a summary keeps of each view. These set the size of a store. */
#define THREAD_LIMIT 128
#define ENTRY_LIMIT 192
#define DIRECTS_KEPT 16
#define FACTS_KEPT 256
/* Past this, as with thousands of programs, the lightest rows become [other]. */
#define SIZE_LIMIT 4096
/* It is shrunk before its end if it has grown by so much, which keeps its memory level. */
#define GROWTH_LIMIT 4096

static struct tick *tick_of(const struct ticked_view *view)
{
	return view->history->ticks.items;
}

void summary_init(struct summary *summary, const ticked_views *sources, uint64_t start_ns)
{
	*summary = (struct summary){ .sources = sources };
	vector_for_each(source, sources) {
		struct ticked_view own = *source;

		own.history = must_zalloc(sizeof(*own.history));
		own.history->type = source->history->type;
		vector_push(&own.history->ticks,
			    (struct tick){ .start_ns = start_ns, .end_ns = start_ns });
		vector_push(&summary->views, own);
	}
}

void summary_restart(struct summary *summary)
{
	summary->shrunk_size = 0;
	vector_for_each(view, &summary->views) {
		struct tick *tick = tick_of(view);

		tick_free(tick);
		*tick = (struct tick){ .start_ns = tick->end_ns, .end_ns = tick->end_ns };
	}
}

void summary_free(struct summary *summary)
{
	vector_for_each(view, &summary->views) {
		history_clear(view->history);
		free(view->history);
	}
	vector_free(&summary->views);
}

struct window summary_window(const struct summary *summary)
{
	return tick_window(tick_of(summary->views.items));
}

static void add_direct(const struct ticked_view *view, struct direct direct)
{
	direct.key = key_resolved(&direct.key);
	if (entry_is_idle(view->history->type, &direct.key))
		tick_of(view)->losses.direct_dropped++;
	else
		tick_add_direct(tick_of(view), &direct);
}

static void add_tick(const struct ticked_view *view, const struct tick *tick)
{
	struct tick *sum = tick_of(view);

	map_for_each(const struct stats, entry, &tick->entries) {
		struct key key = key_resolved(map_key(entry));

		stats_merge(tick_entry(sum, &key), entry);
	}
	map_for_each(const struct stats, sample, &tick->samples) {
		struct key key = key_resolved(map_key(sample));

		tick_add_sample(sum, &key, sample, BY_EVERYTHING);
	}
	/* A profile's direct events are matched to its samples by time, which a sum does not keep.
	 */
	for (size_t i = 0; i < tick->directs.count && !view->has_timer_samples; i++)
		add_direct(view, tick->directs.items[i]);
	facts_merge(&sum->facts, &tick->facts, FACT_LIMIT);
	losses_add(&sum->losses, &tick->losses);
	sum->is_downsampled |= tick->is_downsampled;
}

static size_t size_of(const struct summary *summary)
{
	size_t size = 0;

	vector_for_each(view, &summary->views)
		size += tick_size(tick_of(view));
	return size;
}

void summary_add_tick(struct summary *summary, const ticked_views *views, size_t index)
{
	for (size_t i = 0; i < views->count; i++) {
		const struct history *source = views->items[i].history;
		const struct ticked_view *own = &summary->views.items[i];

		if (index < source->ticks.count)
			add_tick(own, &source->ticks.items[index]);
		own->history->capabilities = source->capabilities;
		tick_of(own)->end_ns = views->items[0].history->ticks.items[index].end_ns;
	}
	if (size_of(summary) > summary->shrunk_size + GROWTH_LIMIT)
		summary_shrink(summary);
}

static void add_open_wait(const struct ticked_view *view, const struct open_wait *wait)
{
	struct tick *sum = tick_of(view);
	struct direct whole = open_wait_as_direct(wait, sum->end_ns);
	struct key key = key_resolved(&wait->key);
	struct stats part = { 0 };

	if (!open_wait_clip(wait, tick_window(sum), &part))
		return;
	/* Its length counts once, where it ends. */
	if (whole.open)
		histogram_free(&part.histogram);
	stats_merge(tick_entry(sum, &key), &part);
	stats_free(&part);
	if (!whole.open && !wait->is_retried && whole.duration_ns >= view->threshold_ns)
		add_direct(view, whole);
}

void summary_add_open_waits(struct summary *summary, uint64_t until_ns)
{
	for (size_t i = 0; i < summary->views.count; i++) {
		map_for_each(const struct open_wait, wait,
			     &summary->sources->items[i].history->open_waits) {
			if (until_ns == UINT64_MAX ||
			    open_wait_lies_within(wait, (struct window){ .end_ns = until_ns }))
				add_open_wait(&summary->views.items[i], wait);
		}
	}
}

/* All views keep the same threads, since some views read two histories. */
static void keep_busiest_threads(struct summary *summary)
{
	const struct ticked_view *lead = summary->views.items;
	struct map ids = { 0 };

	vector_for_each(view, &summary->views)
		lead = view->lists_every_thread ? view : lead;
	if (!tick_find_busiest_threads(tick_of(lead), lead->history->type, THREAD_LIMIT, &ids))
		return;
	vector_for_each(view, &summary->views)
		tick_keep_threads(tick_of(view), &ids);
	map_clear(&ids);
}

void summary_shrink(struct summary *summary)
{
	keep_busiest_threads(summary);
	vector_for_each(view, &summary->views) {
		struct tick *tick = tick_of(view);

		tick_resample(tick, view->history->type, ENTRY_LIMIT);
		tick_keep_longest_directs(tick, DIRECTS_KEPT);
		facts_trim(&tick->facts, FACTS_KEPT);
		if (tick_size(tick) > SIZE_LIMIT)
			tick_downsample(tick, view->history->type, SIZE_LIMIT);
	}
	summary->shrunk_size = size_of(summary);
}
