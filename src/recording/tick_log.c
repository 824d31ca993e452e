/* Moves the views' histories into a recording. */
#include "recording/tick_log.h"

#include <string.h>

void tick_log_init(struct tick_log *log, const ticked_views *views, struct encoder *encoder)
{
	*log = (struct tick_log){ .views = views,
				  .writer.encoder = encoder,
				  .written = must_zalloc(views->count * sizeof(struct map)) };
}

static struct map *written_of(const struct tick_log *log, const struct ticked_view *view)
{
	return &log->written[view - log->views->items];
}

static void write_if_changed(struct tick_log *log, const struct ticked_view *view,
			     const struct open_wait *open_wait)
{
	const struct open_wait_key *key = map_key(open_wait);
	struct open_wait now = *open_wait;
	bool is_new;
	struct open_wait *written =
		map_obtain(written_of(log, view), key, sizeof(*key), sizeof(*written), &is_new);

	/* The reader joins the attempts at a wait again, and perf gets each as it was. */
	now.first_start_ns = 0;
	now.key = key_resolved(&open_wait->key);
	if (!now.key.stack)
		now.key.stack = written->key.stack;
	if (!is_new && written->end_ns == now.end_ns && written->woken_ns == now.woken_ns &&
	    written->cycle == now.cycle && !memcmp(&written->key, &now.key, sizeof(now.key)))
		return;
	key_assign(&written->key, &now.key);
	*written = now;
	tick_writer_write_open_wait(&log->writer, view, key->waiter, written);
}

static bool has_perf_samples(const struct tick_log *log, const struct ticked_view *view)
{
	return view->codec->has_perf_samples && log->samples.event.event;
}

static void retire(struct tick_log *log, const struct ticked_view *view, struct open_wait *written)
{
	if (has_perf_samples(log, view) && written->start_ns < log->end_ns)
		offcpu_samples_add_open_wait(&log->samples, written, log->end_ns);
	key_release(&written->key);
	map_remove(written_of(log, view), written);
}

static void write_tick(struct tick_log *log, size_t index, uint64_t end_ns)
{
	vector_for_each(view, log->views) {
		if (index >= view->history->ticks.count)
			continue;

		const struct tick *tick = &view->history->ticks.items[index];

		if (has_perf_samples(log, view))
			offcpu_samples_add_tick(&log->samples, tick, written_of(log, view));
		if (view->has_timer_samples && log->timer.event)
			own_event_write_timer_samples(&log->timer, log->writer.encoder->out, tick);
	}
	encoder_flush(log->writer.encoder, end_ns);
	tick_writer_write_tick(&log->writer, log->views, index);
	log->end_ns = end_ns;
}

static void forget_written(struct tick_log *log, const struct ticked_view *view)
{
	if (!log->leaves_histories)
		history_forget(view->history, (struct window){ .end_ns = log->end_ns });
	map_for_each(struct open_wait, written, written_of(log, view)) {
		if (!map_find(&view->history->open_waits, map_key(written),
			      sizeof(struct open_wait_key)))
			retire(log, view, written);
	}
}

void tick_log_take(struct tick_log *log, uint64_t until_ns)
{
	/* All views tick together, so any gives the times. */
	const struct history *first = log->views->count ? log->views->items[0].history : NULL;

	if (!first || !first->ticks.count)
		return;
	encoder_flush(log->writer.encoder, first->ticks.items[0].end_ns);
	vector_for_each(view, log->views) {
		map_for_each(const struct open_wait, open_wait, &view->history->open_waits)
			write_if_changed(log, view, open_wait);
	}
	for (size_t i = 0; i < first->ticks.count && first->ticks.items[i].end_ns <= until_ns;
	     i++) {
		if (first->ticks.items[i].end_ns > log->end_ns)
			write_tick(log, i, first->ticks.items[i].end_ns);
	}
	encoder_flush(log->writer.encoder, 0);
	vector_for_each(view, log->views)
		forget_written(log, view);
}

void tick_log_stand_alone(struct tick_log *log)
{
	tick_writer_clear(&log->writer);
	vector_for_each(view, log->views) {
		map_for_each(struct open_wait, written, written_of(log, view)) {
			if (!written->end_ns || written->end_ns > log->end_ns)
				retire(log, view, written);
		}
	}
}

void tick_log_end(struct tick_log *log)
{
	vector_for_each(view, log->views) {
		map_for_each(struct open_wait, written, written_of(log, view))
			retire(log, view, written);
	}
}

void tick_log_clear(struct tick_log *log)
{
	for (size_t i = 0; log->views && i < log->views->count; i++) {
		map_for_each(struct open_wait, written, &log->written[i])
			key_release(&written->key);
		map_clear(&log->written[i]);
	}
	free(log->written);
	offcpu_samples_clear(&log->samples);
	tick_writer_clear(&log->writer);
}
