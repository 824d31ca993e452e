/* Plays the blocks of a plan, one after another. */
#include "recording/store/player.h"

/* A stall is in the block in which it was judged, which may be so long after it. */
#define JUDGING_NS (40 * NS_PER_SECOND)

static uint64_t end_of(const struct played_span *played)
{
	return played->start_ns + window_length_ns(played->span.window);
}

static bool plan_spans(struct store_player *player, struct wall_range wanted,
		       uint64_t resolution_ns, struct error *error)
{
	span_list spans = store_plan(player->store, wanted, resolution_ns);
	const struct target *target = &player->ctx->target;

	if (!spans.count)
		return fail(error, "%.300s has nothing from that time, when nothing was watching",
			    player->store->path);
	player->extent.start_ns = player->extent.end_ns = span_wall_range(spans.items).since_ns;
	player->spans.count = player->next = player->cut_ns = 0;
	player->cursor.piece = NULL;
	player->tasks.filter = target->pids.count || target->tids.count ? target : NULL;
	vector_for_each(span, &spans) {
		vector_push(&player->spans, (struct played_span){ player->extent.end_ns, *span });
		player->extent.end_ns += window_length_ns(span->window);
	}
	vector_free(&spans);
	vector_for_each(view, &player->views) {
		history_clear(&view->aggregator->history);
		view->aggregator->tick.start_ns = player->extent.start_ns;
	}
	return true;
}

bool store_player_begin(struct store_player *player, struct wall_range wanted,
			uint64_t resolution_ns, struct error *error)
{
	player->names.target = &player->ctx->target;
	if (player->ctx->target.names.count && !player->names.is_resolved) {
		if (!plan_spans(player, wanted, resolution_ns, error))
			return false;
		store_player_advance(player, player->extent.end_ns);
		if (!stored_names_resolve(&player->names, error))
			return false;
	}
	return plan_spans(player, wanted, resolution_ns, error);
}

struct finding_search {
	struct store_player *player;
	finding_taker *take;
	void *context;
};

/* From the store's clock to the player's. Returns 0 for a time that is not played. */
static uint64_t played_time_ns(const struct store_player *player, uint64_t time_ns)
{
	size_t low = 0, high = player->spans.count;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (player->spans.items[middle].span.window.start_ns <= time_ns)
			low = middle;
		else
			high = middle;
	}

	const struct played_span *played = &player->spans.items[low];
	uint64_t offset_ns = time_ns - played->span.window.start_ns;

	return offset_ns < window_length_ns(played->span.window) ? played->start_ns + offset_ns : 0;
}

/* A stall that began just before the time that is played still reaches into it. */
static void take_if_played(void *context, struct finding finding, const char *view_name)
{
	const struct finding_search *search = context;
	size_t kept = 0;

	vector_for_each(each, &finding.occurrences) {
		uint64_t start_ns = played_time_ns(search->player, each->time_ns);
		uint64_t end_ns = played_time_ns(search->player, each->time_ns + each->length_ns);

		if (!start_ns && end_ns <= each->length_ns)
			continue;
		each->time_ns = start_ns ? start_ns : end_ns - each->length_ns;
		finding.occurrences.items[kept++] = *each;
	}
	finding.occurrences.count = kept;
	search->take(search->context, finding, view_name);
}

static void read_findings_of(const struct span *span, struct finding_search *search)
{
	block_read_findings(&span->piece->blocks.items[span->index], take_if_played, search);
}

void store_player_read_findings(struct store_player *player, finding_taker *take, void *context)
{
	struct finding_search search = { player, take, context };
	const struct span *last = &player->spans.items[player->spans.count - 1].span;
	uint64_t until_ns = span_wall_range(last).until_ns;
	span_list later = store_plan(player->store,
				     (struct wall_range){ until_ns, until_ns + JUDGING_NS }, 0);

	vector_for_each(played, &player->spans)
		read_findings_of(&played->span, &search);
	vector_for_each(span, &later) {
		if (span->window.start_ns >= last->window.end_ns)
			read_findings_of(span, &search);
	}
	vector_free(&later);
}

/* Ticks of detail that follow one another in one run share their open waits. */
static bool continues(const struct span *before, const struct span *span)
{
	const struct piece *a = before->piece, *b = span->piece;

	return a->name.tier == TIER_DETAIL && b->name.tier == TIER_DETAIL &&
	       before->window.end_ns == span->window.start_ns &&
	       a->name.start_ns - a->anchor.time_ns == b->name.start_ns - b->anchor.time_ns;
}

static void cut_open_waits(struct store_player *player, uint64_t time_ns)
{
	player->cut_ns = time_ns;
	vector_for_each(view, &player->views) {
		struct history *history = &view->aggregator->history;

		map_for_each(struct open_wait, wait, &history->open_waits) {
			if (wait->start_ns >= time_ns)
				history_remove_open_wait(history, wait);
			else
				wait->end_ns = earlier_ns(wait->end_ns, time_ns);
		}
	}
}

static void read_records(struct store_player *player, uint64_t shift_ns, bool is_skipped)
{
	struct cursor records =
		cursor_over(player->cursor.records.bytes, player->cursor.records.size);
	struct tick_reader reader = { .ctx = player->ctx,
				      .tasks = &player->tasks,
				      .definitions = &player->definitions,
				      .shift_ns = shift_ns,
				      .cut_ns = player->cut_ns,
				      .reads_only_open_waits = is_skipped };

	if (player->ctx->target.names.count)
		reader.names = &player->names;
	for (struct wire_field record; wire_next(&records, &record);) {
		if (definitions_read(&player->definitions, &player->ctx->stacks, &record))
			continue;
		vector_for_each(view, &player->views) {
			reader.view = &view->recorded;
			reader.aggregator = view->aggregator;
			reader.threshold_ns = view->threshold_ns;
			tick_reader_read(&reader, &record);
		}
	}
}

/* The blocks before it in its piece have names and open waits that it needs. */
static void play(struct store_player *player, const struct played_span *played)
{
	const struct span *span = &played->span;
	const struct piece *piece = span->piece;
	struct piece_cursor *cursor = &player->cursor;
	uint64_t monotonic_ns =
		piece->anchor.time_ns + (span->window.start_ns - piece->name.start_ns);

	if (played != player->spans.items && !continues(&played[-1].span, span))
		cut_open_waits(player, played->start_ns);
	if (cursor->piece != piece) {
		definitions_clear(&player->definitions);
		piece_cursor_start(cursor, piece);
	}
	while (cursor->next <= span->index && piece_cursor_advance(cursor))
		read_records(player, played->start_ns - monotonic_ns, cursor->next <= span->index);
	if (cursor->next != span->index + 1)
		context_warn(player->ctx, "%.200s/%s is damaged", player->store->path,
			     piece->name.text);
}

uint64_t store_player_advance(struct store_player *player, uint64_t until_ns)
{
	uint64_t time_ns = player->extent.end_ns;

	for (bool is_first = true; player->next < player->spans.count; is_first = false) {
		const struct played_span *played = &player->spans.items[player->next];

		if (!is_first &&
		    played->start_ns + (end_of(played) - played->start_ns) / 2 > until_ns)
			break;
		play(player, played);
		time_ns = end_of(played);
		player->next++;
	}
	vector_for_each(view, &player->views) {
		aggregator_end_tick(view->aggregator, time_ns);
		aggregator_close_tick(view->aggregator);
		history_resolve(&view->aggregator->history);
	}
	return time_ns;
}

void store_player_free(struct store_player *player)
{
	vector_free(&player->views);
	vector_free(&player->spans);
	piece_cursor_free(&player->cursor);
	definitions_clear(&player->definitions);
	traced_tasks_clear(&player->tasks);
	stored_names_free(&player->names);
}
