/* What one view has gathered. */
#include "table/history.h"

#include <string.h>

#include "table/retries.h"

#define CULPRIT_CELL_LIMIT 65536
#define CELL_LIMIT 262144
#define SAMPLE_LIMIT 131072
#define OVERFLOW_STACK_LIMIT 32768

void losses_add(struct losses *losses, const struct losses *other)
{
	losses->lost += other->lost;
	losses->unmatched += other->unmatched;
	losses->direct_dropped += other->direct_dropped;
}

struct tally *tick_cell(struct tick *tick, const struct subject *subject)
{
	struct subject overflow = { .kind = subject->kind, .cpu = subject->cpu, .overflow = 1 };
	struct subject blameless;
	bool created;

	/* Waiters times wakers can be many more than either. */
	if (tick->cells.count >= CULPRIT_CELL_LIMIT && subject->culprit.context &&
	    !map_find(&tick->cells, subject, sizeof(*subject))) {
		blameless = *subject;
		blameless.culprit = (struct culprit){ 0 };
		subject = &blameless;
	}
	/* Most often it is threads or addresses that are many, so the stack is the last to go. */
	if (tick->cells.count >= CELL_LIMIT && !map_find(&tick->cells, subject, sizeof(*subject))) {
		overflow.stack = subject->stack;
		if (tick->cells.count >= CELL_LIMIT + OVERFLOW_STACK_LIMIT &&
		    !map_find(&tick->cells, &overflow, sizeof(overflow)))
			overflow.stack = NULL;
		subject = &overflow;
	}

	struct tally *tally =
		map_obtain(&tick->cells, subject, sizeof(*subject), sizeof(*tally), &created);

	if (created)
		subject_hold(subject);
	tick->is_weighed = false;
	return tally;
}

void tick_remove_cell(struct tick *tick, struct tally *cell)
{
	subject_release(map_key(cell));
	tally_free(cell);
	map_remove(&tick->cells, cell);
	tick->is_weighed = false;
}

/* Out of the map first, so that a full tick has room for it again. */
void tick_move_cell(struct tick *tick, struct tally *cell, const struct subject *subject)
{
	struct subject former = *(const struct subject *)map_key(cell);
	struct tally moved = *cell;

	map_remove(&tick->cells, cell);
	tally_merge(tick_cell(tick, subject), &moved);
	tally_free(&moved);
	subject_release(&former);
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
	subject_hold(&direct->subject);
	vector_push(&tick->directs, *direct);
}

void tick_free(struct tick *tick)
{
	map_for_each(struct tally, cell, &tick->cells)
		tick_remove_cell(tick, cell);
	map_clear(&tick->cells);
	tick_clear_samples(tick);
	vector_for_each(direct, &tick->directs)
		subject_release(&direct->subject);
	vector_free(&tick->directs);
}

struct direct span_as_direct(const struct span *span, uint64_t until_ns)
{
	bool open = !span->end_ns || span->end_ns > until_ns;
	uint64_t start_ns = span_first_start_ns(span);

	return (struct direct){ .subject = span->subject,
				.start_ns = start_ns,
				.duration_ns = (open ? until_ns : span->end_ns) - start_ns,
				.cpu = span->cpu,
				.open = open,
				.early = span->early };
}

bool span_clip(const struct span *span, struct window window, struct tally *tally)
{
	if (!span_touches(span, window))
		return false;

	struct direct so_far = span_as_direct(span, window.end_ns);
	uint64_t from_ns = MAX(span->start_ns, window.start_ns);
	uint64_t to_ns = so_far.start_ns + so_far.duration_ns;
	uint64_t counted_ns = span->first_start_ns ? span->first_start_ns : span->noticed_ns;
	/* Of the attempts at one wait, the first is counted, and the last has the length. */
	bool is_last = span_is_last_attempt(span, window);

	tally->count += !span->first_start_ns && counted_ns >= window.start_ns;
	tally->carried += is_last && counted_ns < window.start_ns;
	tally->open += so_far.open;
	tally->total_ns += to_ns - from_ns;
	tally->runnable_ns += runnable_part(from_ns, span->woken_ns, to_ns);
	tally->sites |= span->sites;
	tally->sequence = MAX(tally->sequence, span->sequence);
	if (is_last)
		tally_observe(tally, so_far.start_ns, so_far.duration_ns, span->early, 1);
	return true;
}

void history_remove_span(struct history *history, struct span *span)
{
	subject_release(&span->subject);
	map_remove(&history->spans, span);
}

void history_clear(struct history *history)
{
	vector_for_each(tick, &history->ticks)
		tick_free(tick);
	vector_free(&history->ticks);
	map_for_each(struct span, span, &history->spans)
		history_remove_span(history, span);
	map_clear(&history->spans);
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

static void remove_sample(struct tick *tick, struct tally *sample)
{
	subject_release(map_key(sample));
	tally_free(sample);
	map_remove(&tick->samples, sample);
}

void tick_clear_samples(struct tick *tick)
{
	map_for_each(struct tally, sample, &tick->samples)
		remove_sample(tick, sample);
	map_clear(&tick->samples);
	tick->is_weighed = false;
}

static void settle_samples(struct tick *tick, struct pacer *pacer)
{
	map_for_each(struct tally, sample, &tick->samples) {
		const struct subject *handles = map_key(sample);
		struct subject subject = subject_resolved(handles);

		pacer_step(pacer);
		if (subject_is_pending(handles)) {
			tick->settled = false;
		} else if (memcmp(&subject, handles, sizeof(subject)) != 0) {
			tick_add_sample(tick, &subject, sample, BY_EVERYTHING);
			remove_sample(tick, sample);
		}
	}
}

void tick_settle(struct tick *tick, struct pacer *pacer)
{
	tick->settled = true;
	map_for_each(struct tally, cell, &tick->cells) {
		struct subject handles = *(const struct subject *)map_key(cell),
			       subject = subject_resolved(&handles);

		pacer_step(pacer);
		if (subject_is_pending(&handles)) {
			tick->settled = false;
			continue;
		}
		if (memcmp(&subject, &handles, sizeof(subject)) != 0)
			tick_move_cell(tick, cell, &subject);
	}
	settle_samples(tick, pacer);
	vector_for_each(direct, &tick->directs)
		subject_settle(&direct->subject);
}

void history_settle(struct history *history)
{
	vector_for_each(tick, &history->ticks) {
		if (!tick->settled)
			tick_settle(tick, history->pacer);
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
	map_for_each(struct span, span, &history->spans) {
		if (span_lies_within(span, window))
			history_remove_span(history, span);
	}
}

static struct subject merged_subject(const struct subject *subject, uint32_t fields)
{
	struct subject merged = *subject;

	merged.tid = fields & BY_TID ? subject->tid : 0;
	merged.pid = fields & BY_PID ? subject->pid : 0;
	if (!(fields & BY_ADDRESS))
		merged.address = merged.place = 0;
	return merged;
}

struct tally *tick_merged_cell(struct tick *tick, const struct subject *subject, uint32_t fields)
{
	struct subject merged = merged_subject(subject, fields);

	return tick_cell(tick, &merged);
}

/* A sample that finds no room costs no time, which the others then share out. */
void tick_add_sample(struct tick *tick, const struct subject *subject, const struct tally *tally,
		     uint32_t fields)
{
	struct subject merged = merged_subject(subject, fields);
	bool created = false;
	struct tally *sample = tick->samples.count < SAMPLE_LIMIT
				       ? map_obtain(&tick->samples, &merged, sizeof(merged),
						    sizeof(*sample), &created)
				       : map_find(&tick->samples, &merged, sizeof(merged));

	if (!sample)
		return;
	if (created)
		subject_hold(&merged);
	tally_merge(sample, tally);
	tick->is_weighed = false;
}
