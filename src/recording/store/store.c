/* Lists a store's pieces, reads them as they are needed, and tells of their faults. */
#include "recording/store/store.h"

#include <errno.h>
#include <fcntl.h>

#include "base/limits.h"

#define FAULTS_LISTED 5

void store_cover(struct store *store, enum tier tier, struct window window, span_list *spans)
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
				store_cover(store, tier - 1,
					    (struct window){ window.start_ns, block.start_ns },
					    spans);
			vector_push(spans, (struct span){ block, piece, index });
			window.start_ns = block.end_ns;
		}
	}
	if (tier != TIER_DETAIL && window.start_ns < window.end_ns)
		store_cover(store, tier - 1, window, spans);
}

span_list store_coarsest_blocks(struct store *store)
{
	span_list spans = { 0 };

	store_cover(store, TIERS - 1, (struct window){ .end_ns = UINT64_MAX }, &spans);
	return spans;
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
	span_list spans = store_coarsest_blocks(store);
	word_list faults = { 0 };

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
