/* Lists a store's pieces, and chooses among their blocks. */
#include "recording/store/plan.h"

#include <errno.h>
#include <fcntl.h>

#include "base/limits.h"

/* A plan takes the finest tier that has about so many blocks. Ticks are smaller than summaries. */
#define SUMMARY_LIMIT 100
#define TICK_LIMIT 600
/* If those are large, as on a crowded machine, it takes a coarser one that still has a few. */
#define RECORDS_LIMIT ((uint64_t)36 << 20)
#define LEAST_BLOCKS 4
/* A summary that has so little in the wanted time, as by a tick's being late, is not wanted. */
#define SLIVER_NS (500 * NS_PER_MS)
#define FAULTS_LISTED 5

static const struct window all_time = { .end_ns = UINT64_MAX };

/* Appends the blocks of that tier that lie in the window, and finer ones where it has none. */
static void cover(struct store *store, enum tier tier, struct window window, span_list *spans)
{
	size_t first =
		window.start_ns ? vector_count_up_to(&store->pieces[tier], window.start_ns - 1) : 0;

	for (size_t i = first; i < store->pieces[tier].count; i++) {
		struct piece *piece = &store->pieces[tier].items[i];

		if (piece->name.start_ns >= window.end_ns)
			break;
		piece_read(piece, store->directory);
		for (size_t index = 0; index < piece->blocks.count; index++) {
			struct window block = piece->blocks.items[index].window;

			if (block.start_ns < window.start_ns || block.end_ns > window.end_ns)
				continue;
			if (tier != TIER_DETAIL && block.start_ns > window.start_ns)
				cover(store, tier - 1,
				      (struct window){ window.start_ns, block.start_ns }, spans);
			vector_push(spans, (struct span){ block, piece, index });
			window.start_ns = block.end_ns;
		}
	}
	if (tier != TIER_DETAIL && window.start_ns < window.end_ns)
		cover(store, tier - 1, window, spans);
}

static uint64_t wanted_ns(const struct span *span, struct wall_range wanted)
{
	struct wall_range own = span_wall_range(span);

	return window_overlap_ns((struct window){ own.since_ns, own.until_ns },
				 (struct window){ wanted.since_ns, wanted.until_ns });
}

static uint64_t wanted_of_all_ns(const span_list *spans, struct wall_range wanted)
{
	uint64_t total_ns = 0;

	vector_for_each(span, spans)
		total_ns += wanted_ns(span, wanted);
	return total_ns;
}

struct planner {
	struct store *store;
	struct wall_range wanted;
	uint64_t resolution_ns;
	span_list chosen;
};

/*
 * If some of its parts are lost, a block stands in for them. But hours are no answer to a question
 * about minutes.
 */
static bool is_better_than_parts(const struct planner *planner, const struct span *span,
				 const span_list *parts)
{
	uint64_t own_ns = wanted_ns(span, planner->wanted);
	uint64_t of_parts_ns = wanted_of_all_ns(parts, planner->wanted);

	if (of_parts_ns >= own_ns)
		return false;
	return !of_parts_ns || own_ns >= window_length_ns(span->window) / 2 ||
	       span->piece->name.tier == TIER_SUMMARY;
}

static void choose(struct planner *planner, const struct span *span)
{
	uint64_t length_ns = window_length_ns(span->window);
	uint64_t own_ns = wanted_ns(span, planner->wanted);
	enum tier tier = span->piece->name.tier;
	span_list parts = { 0 };

	if (!own_ns)
		return;
	/* A short block, as at the end of a run, goes by its tier, whose threads may be summed. */
	if (tier != TIER_DETAIL &&
	    (own_ns < length_ns || tier_block_ns(tier) > planner->resolution_ns))
		cover(planner->store, tier - 1, span->window, &parts);
	if (!is_better_than_parts(planner, span, &parts)) {
		vector_for_each(part, &parts)
			choose(planner, part);
	} else {
		vector_push(&planner->chosen, *span);
	}
	vector_free(&parts);
}

static enum tier finest_tier_for(uint64_t total_ns)
{
	enum tier tier = TIER_DETAIL;

	while (tier + 1 < TIERS &&
	       total_ns / tier_block_ns(tier) > (tier == TIER_DETAIL ? TICK_LIMIT : SUMMARY_LIMIT))
		tier++;
	return tier;
}

static uint64_t records_size(const span_list *spans)
{
	uint64_t size = 0;

	vector_for_each(span, spans)
		size += span->piece->blocks.items[span->index].records_size;
	return size;
}

static bool is_sliver(const struct span *span, struct wall_range wanted)
{
	uint64_t own_ns = wanted_ns(span, wanted);

	return own_ns < SLIVER_NS && own_ns < window_length_ns(span->window) / 10;
}

static void drop_slivers(span_list *spans, struct wall_range wanted)
{
	if (spans->count > 1 && is_sliver(&spans->items[spans->count - 1], wanted))
		spans->count--;
	if (spans->count > 1 && is_sliver(spans->items, wanted))
		memmove(spans->items, spans->items + 1, --spans->count * sizeof(*spans->items));
}

span_list store_plan(struct store *store, struct wall_range wanted, uint64_t resolution_ns)
{
	struct planner planner = { .store = store, .wanted = wanted };
	span_list coarsest = { 0 };

	cover(store, TIERS - 1, all_time, &coarsest);

	uint64_t total_ns = wanted_of_all_ns(&coarsest, wanted);

	for (enum tier tier = finest_tier_for(total_ns); tier < TIERS; tier++) {
		planner.resolution_ns = earlier_ns(resolution_ns, tier_block_ns(tier));
		planner.chosen.count = 0;
		vector_for_each(span, &coarsest)
			choose(&planner, span);
		if (records_size(&planner.chosen) <= RECORDS_LIMIT || tier + 1 == TIERS ||
		    total_ns < LEAST_BLOCKS * tier_block_ns(tier + 1))
			break;
	}
	vector_free(&coarsest);
	drop_slivers(&planner.chosen, wanted);
	return planner.chosen;
}

/* NULL if it has none. The last of a tier is cut off while it is written, and after a crash. */
static const char *fault_of(const struct piece *piece, bool is_last)
{
	switch (piece->state) {
	case PIECE_CUT_OFF:
		return is_last ? NULL : "is cut off";
	case PIECE_DAMAGED:
		return "is damaged";
	case PIECE_TOO_NEW:
		return "needs a newer pxtop";
	case PIECE_UNREADABLE:
		return "cannot be read";
	default:
		return NULL;
	}
}

static char *describe_fault(const struct store *store, const struct piece *piece, const char *fault)
{
	struct buffer text = { 0 };

	buffer_printf(&text, "%.200s/%s %s", store->path, piece->name.text, fault);
	if (piece->state == PIECE_UNREADABLE)
		buffer_printf(&text, ": %s", strerror(piece->read_errno));
	if (piece->state == PIECE_UNREADABLE && limit_remedy(piece->read_errno))
		buffer_printf(&text, ". %s", limit_remedy(piece->read_errno));
	if (piece->blocks.count)
		buffer_printf(&text, " after %s",
			      format_time_of_day(piece_wall_ns(piece, piece_end_ns(piece))).text);
	return text.bytes;
}

void store_list_faults(const struct store *store, word_list *faults)
{
	size_t count = 0;

	for (enum tier tier = 0; tier < TIERS; tier++) {
		for (size_t i = 0; i < store->pieces[tier].count; i++) {
			const struct piece *piece = &store->pieces[tier].items[i];
			const char *fault = fault_of(piece, i + 1 == store->pieces[tier].count);

			if (fault && count++ < FAULTS_LISTED)
				vector_push(faults, describe_fault(store, piece, fault));
		}
	}
	if (count > FAULTS_LISTED)
		vector_push(faults, must_asprintf("%zu more pieces of %.200s have faults",
						  count - FAULTS_LISTED, store->path));
}

static bool find_extent(struct store *store, struct error *error)
{
	span_list spans = { 0 };
	word_list faults = { 0 };

	cover(store, TIERS - 1, all_time, &spans);
	store->extent = (struct wall_range){ .since_ns = UINT64_MAX };
	vector_for_each(span, &spans) {
		struct wall_range own = span_wall_range(span);

		store->extent.since_ns = MIN(store->extent.since_ns, own.since_ns);
		store->extent.until_ns = MAX(store->extent.until_ns, own.until_ns);
		store->newest = span->piece;
	}
	vector_free(&spans);
	if (store->newest)
		return true;
	store_list_faults(store, &faults);
	if (faults.count)
		error_set(error, "%s", faults.items[0]);
	else
		error_set(error, "the store %.300s is empty: pxtop watch has yet to write to it",
			  store->path);
	words_free(&faults);
	return false;
}

static bool list_pieces(struct store *store, struct error *error)
{
	piece_name_list names = { 0 };

	store->directory = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (store->directory < 0 || !piece_names_list(store->directory, &names))
		return fail(error, "cannot read %.300s: %s", store->path, strerror(errno));
	vector_for_each(name, &names)
		vector_push(&store->pieces[name->tier], (struct piece){ .name = *name });
	vector_free(&names);
	return true;
}

struct store *store_open(const char *path, struct error *error)
{
	struct store *store = must_zalloc(sizeof(*store));

	store->path = must_strdup(path);
	if (list_pieces(store, error) && find_extent(store, error))
		return store;
	store_close(store);
	return NULL;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	for (enum tier tier = 0; tier < TIERS; tier++) {
		vector_for_each(piece, &store->pieces[tier])
			piece_free(piece);
		vector_free(&store->pieces[tier]);
	}
	close_fd(&store->directory);
	free(store->path);
	free(store);
}
