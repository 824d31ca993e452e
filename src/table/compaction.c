/* Makes old history smaller. */
#include "table/compaction.h"

#include <string.h>

#include "table/cause.h"
#include "table/retries.h"

#define CELL_OVERHEAD_BYTES 64 /* the map's and the allocator's */

static void absorb(struct tick *tick, struct tick *later, uint32_t fields, struct pacer *pacer)
{
	map_for_each(struct tally, cell, &later->cells) {
		tally_merge(tick_merged_cell(tick, map_key(cell), fields), cell);
		tick_remove_cell(later, cell);
		pacer_step(pacer);
	}
	map_for_each(const struct tally, sample, &later->samples) {
		tick_add_sample(tick, map_key(sample), sample, fields);
		pacer_step(pacer);
	}
	vector_for_each(direct, &later->directs)
		tick_add_direct(tick, direct);
	losses_add(&tick->losses, &later->losses);
	tick->end_ns = later->end_ns;
	tick->settled &= later->settled;
	tick->is_thinned |= later->is_thinned;
	tick->residue = MAX(tick->residue, later->residue);
	tick_free(later);
}

/* The next attempt at a wait needs a tick to show itself, and its stack some time to be named. */
static bool may_yet_be_retried(const struct span *span, struct window window)
{
	return span->timed_out && !span->is_retried &&
	       window.end_ns - span->end_ns < RETRY_PATIENCE_NS && awaits_lock(&span->subject);
}

/* A deadlock is known only by its spans. */
static bool can_fold(struct span *span, struct window window)
{
	return !span->cycle && span_lies_within(span, window) && subject_settle(&span->subject) &&
	       !may_yet_be_retried(span, window);
}

static void list_if_long(struct tick *tick, const struct span *span, uint64_t threshold_ns)
{
	struct direct direct = span_as_direct(span, tick->end_ns);

	if (!span->is_retried && direct.duration_ns >= threshold_ns)
		tick_add_direct(tick, &direct);
}

static void join(struct history *history, size_t index, size_t count, uint32_t fields,
		 uint64_t threshold_ns, struct pacer *pacer)
{
	struct tick *first = &history->ticks.items[index];

	for (size_t i = 1; i < count; i++)
		absorb(first, &first[i], fields, pacer);
	memmove(first + 1, first + count, (history->ticks.count - index - count) * sizeof(*first));
	history->ticks.count -= count - 1;
	map_for_each(struct span, span, &history->spans) {
		pacer_step(pacer);
		if (!can_fold(span, tick_window(first)))
			continue;
		span_clip(span, tick_window(first),
			  tick_merged_cell(first, &span->subject, fields));
		list_if_long(first, span, threshold_ns);
		history_remove_span(history, span);
	}
}

void history_join(struct history *history, struct window window, uint64_t threshold_ns,
		  struct pacer *pacer)
{
	size_t first = 0, count = 0;

	vector_for_each(tick, &history->ticks) {
		first += tick->start_ns < window.start_ns;
		count += tick_lies_within(tick, window);
	}
	if (count)
		join(history, first, count, BY_EVERYTHING, threshold_ns, pacer);
}

void history_merge(struct history *history, uint32_t fields, uint64_t threshold_ns)
{
	size_t count = 1;

	while (count < history->ticks.count && history->ticks.items[count].settled)
		count++;
	if (history->ticks.count)
		join(history, 0, count, fields, threshold_ns, NULL);
}

/*
 * The tick that has counted the wait gets its length.
 * The others get only their part of the time.
 */
static void dissolve(struct history *history, const struct span *span, uint64_t threshold_ns)
{
	size_t index = vector_count_up_to(&history->ticks, span->start_ns);
	struct tick *last = NULL;

	for (index -= !!index; index < history->ticks.count; index++) {
		struct tick *tick = &history->ticks.items[index];
		struct tally part = { 0 };

		if (tick->start_ns >= span->end_ns)
			break;
		if (!span_clip(span, tick_window(tick), &part))
			continue;
		tally_free(&part);
		part.open = part.carried = 0;
		part.count = !last && !span->first_start_ns && span->noticed_ns >= tick->start_ns;
		tally_observe(&part, span_first_start_ns(span),
			      span->end_ns - span_first_start_ns(span), span->early,
			      !last && !span->is_retried);
		tally_merge(tick_cell(tick, &span->subject), &part);
		tally_free(&part);
		last = tick;
	}
	if (last)
		list_if_long(last, span, threshold_ns);
}

void history_dissolve_spans(struct history *history, struct window window, uint64_t threshold_ns,
			    struct pacer *pacer)
{
	map_for_each(struct span, span, &history->spans) {
		pacer_step(pacer);
		if (!can_fold(span, window))
			continue;
		dissolve(history, span, threshold_ns);
		history_remove_span(history, span);
	}
}

struct ranked {
	uint64_t weight, address;
	struct tally *cell;
};

typedef VECTOR(struct ranked) ranking;

static int compare_ranks(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight)
				      : COMPARE(a->address, b->address);
}

static bool is_idle(const struct thinning *thinning, const struct subject *subject)
{
	return thinning->has_causes && subject->kind != KIND_ON_CPU &&
	       cause_of_wait(subject).is_idle;
}

static void weigh_lines(ranking *ranks)
{
	struct map samples = { 0 };

	vector_for_each(each, ranks)
		*(uint64_t *)map_obtain(&samples, &each->address, sizeof(uint64_t),
					sizeof(uint64_t), NULL) += each->cell->count;
	vector_for_each(each, ranks)
		each->weight = *(uint64_t *)map_find(&samples, &each->address, sizeof(uint64_t));
	map_clear(&samples);
}

/* What is left of a subject that gives way. An idle one stays idle, and a parked one is no lock. */
static struct subject blurred(const struct thinning *thinning, const struct subject *subject,
			      bool keeps_stack)
{
	struct subject rest = { .kind = subject->kind, .cpu = subject->cpu, .overflow = 1 };

	if (thinning->has_futexes)
		rest.kind = lock_kind(subject);
	if (keeps_stack) {
		rest.stack = subject->stack;
		rest.number = subject->stack && !thinning->has_futexes ? subject->number : 0;
	}
	if (!rest.stack && is_idle(thinning, subject))
		rest.number = HINT_PARKED;
	return rest;
}

static bool is_residue(const struct subject *subject)
{
	return subject->overflow && !subject->stack && !subject->tid && !subject->name;
}

struct footprint tick_footprint(struct tick *tick, struct pacer *pacer)
{
	struct footprint *cells = &tick->of_cells;

	if (!tick->is_weighed) {
		*cells = (struct footprint){ 0 };
		map_for_each(const struct tally, cell, &tick->cells) {
			*(is_residue(map_key(cell)) ? &cells->residue_bytes
						    : &cells->thinnable_bytes) +=
				CELL_OVERHEAD_BYTES + sizeof(struct subject) + tally_bytes(cell);
			pacer_step(pacer);
		}
		map_for_each(const struct tally, sample, &tick->samples)
			cells->thinnable_bytes +=
				CELL_OVERHEAD_BYTES + sizeof(struct subject) + tally_bytes(sample);
		tick->is_weighed = true;
	}
	return (struct footprint){ .residue_bytes = cells->residue_bytes,
				   .thinnable_bytes = cells->thinnable_bytes +
						      tick->directs.count * sizeof(struct direct) };
}

/* The lightest cells of those with no stack keep only what the estimator needs. */
static void merge_lightest_unsampled(struct tick *tick, size_t kept, struct pacer *pacer)
{
	ranking ranks = { 0 };

	map_for_each(struct tally, cell, &tick->cells) {
		const struct subject *subject = map_key(cell);

		if (is_unsampled(subject, cell->sites) && subject->tid)
			vector_push(&ranks,
				    (struct ranked){ .weight = subject->number == HINT_PARKED
								       ? 0
								       : cell->total_ns,
						     .cell = cell });
		pacer_step(pacer);
	}
	vector_sort(&ranks, compare_ranks);
	for (size_t i = kept; i < ranks.count; i++) {
		struct subject rest = *(const struct subject *)map_key(ranks.items[i].cell);

		rest.tid = 0;
		rest.overflow = 1;
		rest.culprit = (struct culprit){ 0 };
		name_keep_stem(rest.comm);
		tick_move_cell(tick, ranks.items[i].cell, &rest);
		pacer_step(pacer);
	}
	tick->is_thinned |= kept < ranks.count;
	vector_free(&ranks);
}

static void add_piece(void *tick, const struct subject *subject, const struct tally *tally)
{
	tally_merge(tick_cell(tick, subject), tally);
}

/* A cell that has lost its thread could find no pool later, so the samples are spent now. */
static void spend_samples(struct tick *tick)
{
	struct tick spent = *tick;
	struct history alone = { .ticks = { .items = &spent, .count = 1 } };

	tick->cells = tick->samples = (struct map){ 0 };
	spent.directs = (direct_list){ 0 };
	history_visit(&alone, tick_window(&spent), add_piece, tick, NULL);
	tick_free(&spent);
}

static void blur_lightest(struct tick *tick, const struct thinning *thinning, size_t kept,
			  bool keeps_stacks, struct pacer *pacer)
{
	ranking ranks = { 0 };

	map_for_each(struct tally, cell, &tick->cells) {
		const struct subject *subject = map_key(cell);

		if (is_residue(subject))
			continue;
		vector_push(
			&ranks,
			(struct ranked){ .weight = is_idle(thinning, subject) ? 0 : cell->total_ns,
					 .address = subject->address,
					 .cell = cell });
		pacer_step(pacer);
	}
	if (thinning->has_lines)
		weigh_lines(&ranks);
	vector_sort(&ranks, compare_ranks);
	while (thinning->has_lines && kept && kept < ranks.count &&
	       ranks.items[kept - 1].address == ranks.items[kept].address)
		kept--;
	for (size_t i = kept; i < ranks.count; i++) {
		struct tally *cell = ranks.items[i].cell;
		struct subject rest = blurred(thinning, map_key(cell), keeps_stacks);

		if (memcmp(&rest, map_key(cell), sizeof(rest)) != 0)
			tick_move_cell(tick, cell, &rest);
		pacer_step(pacer);
	}
	tick->is_thinned |= kept < ranks.count;
	tick->residue = 0;
	map_for_each(const struct tally, cell, &tick->cells)
		tick->residue += is_residue(map_key(cell));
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
		subject_release(&directs->items[--directs->count].subject);
	directs->capacity = MAX(kept, 1);
	directs->items =
		must_reallocarray(directs->items, directs->capacity, sizeof(struct direct));
}

void tick_thin(struct tick *tick, const struct thinning *thinning, struct pacer *pacer)
{
	size_t limit = thinning->limit;
	size_t cells = tick_size(tick) - tick->directs.count;

	keep_longest_directs(tick, MAX(limit - MIN(limit, cells), limit / 4));
	limit -= tick->directs.count;
	if (tick->samples.count) {
		merge_lightest_unsampled(tick, limit / 2, pacer);
		spend_samples(tick);
		cells = tick->cells.count;
	}
	if (cells > limit && !thinning->has_lines)
		blur_lightest(tick, thinning, limit * 3 / 4, true, pacer);
	blur_lightest(tick, thinning, limit, false, pacer);
	map_shrink(&tick->cells);
}
