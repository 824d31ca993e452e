/* Moves the views' histories into a recording. */
#include "recording/tick_log.h"

#include <string.h>

static void write_if_changed(struct tick_log *log, enum ticked_view view,
			     const struct open_wait *open_wait)
{
	const struct open_wait_key *key = map_key(open_wait);
	struct open_wait now = *open_wait;
	bool is_new;
	struct open_wait *written =
		map_obtain(&log->open_waits[view], key, sizeof(*key), sizeof(*written), &is_new);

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
	tick_notes_write_open_wait(&log->notes, view, key->waiter, written);
}

static void retire(struct tick_log *log, enum ticked_view view, struct open_wait *written)
{
	if (view == TICKS_OF_OFFCPU && written->start_ns < log->end_ns)
		offcpu_samples_add_open_wait(&log->samples, written, log->end_ns);
	key_release(&written->key);
	map_remove(&log->open_waits[view], written);
}

static void write_tick(struct tick_log *log, struct history *const *histories,
		       const struct history *any, size_t index)
{
	const struct tick empty = { .start_ns = any->ticks.items[index].start_ns,
				    .end_ns = any->ticks.items[index].end_ns };
	const struct history *waits = histories[TICKS_OF_OFFCPU];
	const struct tick *ticks[TICKED_VIEWS];

	for (enum ticked_view view = 0; view < TICKED_VIEWS; view++)
		ticks[view] = histories[view] && index < histories[view]->ticks.count
				      ? &histories[view]->ticks.items[index]
				      : &empty;
	offcpu_samples_add_tick(&log->samples, ticks[TICKS_OF_OFFCPU],
				&log->open_waits[TICKS_OF_OFFCPU]);
	notebook_turn(log->notes.notebook, empty.end_ns);
	tick_notes_write_tick(&log->notes, ticks, waits ? waits->capabilities : 0);
	log->end_ns = empty.end_ns;
}

static void forget_written(struct tick_log *log, enum ticked_view view, struct history *history)
{
	history_forget(history, (struct window){ .end_ns = log->end_ns });
	map_for_each(struct open_wait, written, &log->open_waits[view]) {
		if (!map_find(&history->open_waits, map_key(written), sizeof(struct open_wait_key)))
			retire(log, view, written);
	}
}

void tick_log_take(struct tick_log *log, struct history *const *histories, uint64_t until_ns)
{
	const struct history *any = NULL;

	for (enum ticked_view view = 0; view < TICKED_VIEWS; view++)
		any = any ? any : histories[view];
	if (!any || !any->ticks.count)
		return;
	notebook_turn(log->notes.notebook, any->ticks.items[0].end_ns);
	for (enum ticked_view view = 0; view < TICKED_VIEWS; view++) {
		for (const struct open_wait *open_wait =
			     histories[view] ? map_first(&histories[view]->open_waits) : NULL;
		     open_wait; open_wait = map_next(open_wait))
			write_if_changed(log, view, open_wait);
	}
	for (size_t i = 0; i < any->ticks.count && any->ticks.items[i].end_ns <= until_ns; i++)
		write_tick(log, histories, any, i);
	notebook_turn(log->notes.notebook, 0);
	for (enum ticked_view view = 0; view < TICKED_VIEWS; view++) {
		if (histories[view])
			forget_written(log, view, histories[view]);
	}
}

void tick_log_end(struct tick_log *log)
{
	map_for_each(struct open_wait, written, &log->open_waits[TICKS_OF_OFFCPU])
		retire(log, TICKS_OF_OFFCPU, written);
}

void tick_log_clear(struct tick_log *log)
{
	for (enum ticked_view view = 0; view < TICKED_VIEWS; view++) {
		map_for_each(struct open_wait, written, &log->open_waits[view])
			key_release(&written->key);
		map_clear(&log->open_waits[view]);
	}
	offcpu_samples_clear(&log->samples);
	tick_notes_clear(&log->notes);
}
