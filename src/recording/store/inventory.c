/* Decides what a store keeps. */
#include "recording/store/inventory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recording/store/format.h"

/* The latest time always has its detail. That is also how it is there when a stall is found. */
#define RECENT_NS (2 * NS_PER_MINUTE)

/* After a power cut, a new file may be empty, or hold zeroes. */
static bool is_written_by_pxtop(int directory, const char *name, uint64_t *bytes)
{
	static const char zeroes[PIECE_MAGIC_BYTES];
	scoped_fd int fd = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
	char magic[PIECE_MAGIC_BYTES];
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode))
		return false;
	*bytes = file_bytes_on_disk(&status);

	ssize_t size = read(fd, magic, sizeof(magic));

	return size >= 0 &&
	       (!memcmp(magic, PIECE_MAGIC, (size_t)size) || !memcmp(magic, zeroes, (size_t)size));
}

static struct held_piece *obtain(struct inventory *inventory, const struct piece_name *name)
{
	struct held_piece *piece = map_obtain(&inventory->pieces, name->text, strlen(name->text),
					      sizeof(*piece), NULL);

	piece->name = *name;
	return piece;
}

static void set_bytes(struct inventory *inventory, struct held_piece *piece, uint64_t bytes)
{
	inventory->bytes += bytes - piece->bytes;
	if (piece->name.tier == TIER_DETAIL)
		inventory->detail_bytes += bytes - piece->bytes;
	piece->bytes = bytes;
}

/* A piece is taken to last until the next of its tier, or of a summary, so that none is read. */
bool inventory_take(struct inventory *inventory, int directory)
{
	piece_name_list names = { 0 };
	struct held_piece *last[TIERS] = { 0 };
	uint64_t bytes;

	if (!piece_names_list(directory, &names))
		return false;
	vector_for_each(name, &names) {
		if (!is_written_by_pxtop(directory, name->text, &bytes))
			continue;

		struct held_piece *piece = obtain(inventory, name);

		set_bytes(inventory, piece, bytes);
		piece->is_wanted = true;
		piece->end_ns = inventory->end_ns;
		for (enum tier tier = 0; tier <= name->tier; tier++) {
			if (last[tier] && last[tier]->name.start_ns < name->start_ns) {
				last[tier]->end_ns = name->start_ns;
				last[tier] = NULL;
			}
		}
		last[name->tier] = piece;
	}
	vector_free(&names);
	return true;
}

void inventory_update(struct inventory *inventory, const struct piece_name *name, uint64_t end_ns,
		      uint64_t bytes)
{
	struct held_piece *piece = obtain(inventory, name);

	set_bytes(inventory, piece, bytes);
	piece->end_ns = end_ns;
	piece->is_wanted |= name->start_ns < inventory->wanted_until_ns;
	inventory->end_ns = MAX(inventory->end_ns, end_ns);
}

static bool is_detail_in(const struct held_piece *piece, struct window window)
{
	return piece->name.tier == TIER_DETAIL &&
	       window_overlap_ns((struct window){ piece->name.start_ns, piece->end_ns }, window);
}

void inventory_note_summary(struct inventory *inventory, struct window window)
{
	map_for_each(struct held_piece, piece, &inventory->pieces)
		piece->is_summarised |= is_detail_in(piece, window);
}

void inventory_want_detail(struct inventory *inventory, struct window window)
{
	inventory->wanted_until_ns = MAX(inventory->wanted_until_ns, window.end_ns);
	map_for_each(struct held_piece, piece, &inventory->pieces)
		piece->is_wanted |= is_detail_in(piece, window);
}

/*
 * The coarser tiers only repeat the first summaries, so they go as soon as any of their time is too
 * old. What is left of that time is then read from the finer ones.
 */
static bool has_expired(const struct inventory *inventory, const struct held_piece *piece,
			uint64_t keep_ns)
{
	if (piece->name.tier > TIER_SUMMARY)
		return inventory->end_ns - piece->name.start_ns > keep_ns;
	if (piece->name.tier == TIER_DETAIL && piece->is_summarised && !piece->is_wanted)
		keep_ns = MIN(keep_ns, RECENT_NS);
	return inventory->end_ns - piece->end_ns > keep_ns;
}

/* Detail may take half of the room. The piece that is being written always stays. */
static struct held_piece *choose_for_room(const struct inventory *inventory, uint64_t max_bytes)
{
	bool wants_detail = inventory->detail_bytes > max_bytes / 2;
	struct held_piece *oldest = NULL, *oldest_detail = NULL;

	map_for_each(struct held_piece, piece, &inventory->pieces) {
		const struct piece_name *name = &piece->name;

		if (name->tier <= TIER_SUMMARY && piece->end_ns == inventory->end_ns)
			continue;
		if (name->tier == TIER_DETAIL && !oldest_detail)
			oldest_detail = piece;
		if (!oldest || name->start_ns < oldest->name.start_ns ||
		    (name->start_ns == oldest->name.start_ns && name->tier > oldest->name.tier))
			oldest = piece;
	}
	return wants_detail && oldest_detail ? oldest_detail : oldest;
}

static void drop(struct inventory *inventory, struct held_piece *piece)
{
	set_bytes(inventory, piece, 0);
	map_remove(&inventory->pieces, piece);
}

void inventory_evict(struct inventory *inventory, struct store_limits limits,
		     void (*remove)(void *context, const struct piece_name *name), void *context)
{
	map_for_each(struct held_piece, piece, &inventory->pieces) {
		if (!has_expired(inventory, piece, limits.keep_ns))
			continue;
		remove(context, &piece->name);
		drop(inventory, piece);
	}
	while (inventory->bytes > limits.max_bytes) {
		struct held_piece *piece = choose_for_room(inventory, limits.max_bytes);

		if (!piece)
			return;
		remove(context, &piece->name);
		drop(inventory, piece);
	}
}

void inventory_clear(struct inventory *inventory)
{
	map_clear(&inventory->pieces);
}
