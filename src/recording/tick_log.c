/* Moves the views' histories into a recording. */
#include "recording/tick_log.h"

#include <string.h>

static void write_if_changed(struct tick_log *log, enum ticked_view view, const struct span *span)
{
	const struct span_key *key = map_key(span);
	struct span now = *span;
	bool is_new;
	struct span *written =
		map_obtain(&log->spans[view], key, sizeof(*key), sizeof(*written), &is_new);

	/* The reader joins the attempts at a wait again, and perf gets each as it was. */
	now.first_start_ns = 0;
	now.subject = subject_resolved(&span->subject);
	if (!now.subject.stack)
		now.subject.stack = written->subject.stack;
	if (!is_new && written->end_ns == now.end_ns && written->woken_ns == now.woken_ns &&
	    written->cycle == now.cycle &&
	    !memcmp(&written->subject, &now.subject, sizeof(now.subject)))
		return;
	subject_assign(&written->subject, &now.subject);
	*written = now;
	tick_notes_write_span(&log->notes, view, key->owner, written);
}

static void retire(struct tick_log *log, enum ticked_view view, struct span *written)
{
	if (view == TICKS_OF_OFFCPU && written->start_ns < log->end_ns)
		offcpu_samples_add_span(&log->samples, written, log->end_ns);
	subject_release(&written->subject);
	map_remove(&log->spans[view], written);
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
				&log->spans[TICKS_OF_OFFCPU]);
	notebook_turn(log->notes.notebook, empty.end_ns);
	tick_notes_write_tick(&log->notes, ticks, waits ? waits->knowledge : 0);
	log->end_ns = empty.end_ns;
}

static void forget_written(struct tick_log *log, enum ticked_view view, struct history *history)
{
	history_forget(history, (struct window){ .end_ns = log->end_ns });
	map_for_each(struct span, written, &log->spans[view]) {
		if (!map_find(&history->spans, map_key(written), sizeof(struct span_key)))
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
		for (const struct span *span = histories[view] ? map_first(&histories[view]->spans)
							       : NULL;
		     span; span = map_next(span))
			write_if_changed(log, view, span);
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
	map_for_each(struct span, written, &log->spans[TICKS_OF_OFFCPU])
		retire(log, TICKS_OF_OFFCPU, written);
}

void tick_log_clear(struct tick_log *log)
{
	for (enum ticked_view view = 0; view < TICKED_VIEWS; view++) {
		map_for_each(struct span, written, &log->spans[view])
			subject_release(&written->subject);
		map_clear(&log->spans[view]);
	}
	offcpu_samples_clear(&log->samples);
	tick_notes_clear(&log->notes);
}
