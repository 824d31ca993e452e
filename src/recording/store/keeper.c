/* Writes, syncs and removes the pieces of a store. */
#include "recording/store/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/queue.h"
#include "base/thread.h"
#include "recording/store/directory.h"

/* With a tick of at most 3 s, a power cut then loses under 5. */
#define SYNC_PERIOD_NS (1500 * NS_PER_MS)
#define BACKLOG_LIMIT ((uint64_t)32 << 20)
/* This part of --max-size is left for the next block, so that the store never passes it. */
#define HEADROOM_DIVISOR 16
#define NO_PIECE UINT64_MAX
#define DEFAULT_KEEP_NS (7 * NS_PER_DAY)
#define DEFAULT_MAX_BYTES ((uint64_t)1 << 30)

struct order {
	struct queue_link link;
	struct piece_name piece;
	struct window window;
	struct buffer bytes; /* empty if the window is that of wanted detail */
};

struct open_piece {
	struct piece_name name;
	int fd;
	uint64_t size, synced_ns;
};

struct keeper {
	char *path;
	struct store_directory directory;
	struct store_limits limits;
	uint64_t opening_time_ns;
	struct queue orders;
	pthread_t thread;
	bool is_behind;
	_Atomic uint64_t backlog_bytes;
	_Atomic uint64_t
		dropped_ns[TIERS]; /* the start of each one's last piece that was given up */

	/* The rest is the thread's. */
	struct inventory inventory;
	struct open_piece pieces[TIERS];
	int write_errno;
	uint64_t failed_ns; /* the end of the last block that was lost */
};

static void drop_piece(struct keeper *keeper, const struct piece_name *name)
{
	close_fd(&keeper->pieces[name->tier].fd);
	keeper->dropped_ns[name->tier] = name->start_ns;
}

static void remove_piece(void *context, const struct piece_name *name)
{
	struct keeper *keeper = context;

	if (!strcmp(keeper->pieces[name->tier].name.text, name->text))
		drop_piece(keeper, name);
	if (unlinkat(keeper->directory.fd, name->text, 0) && errno != ENOENT)
		complain("cannot remove %s/%s: %s", keeper->path, name->text, strerror(errno));
}

static uint64_t largest_size(const struct keeper *keeper)
{
	return keeper->limits.max_bytes - keeper->limits.max_bytes / HEADROOM_DIVISOR;
}

static void evict(struct keeper *keeper)
{
	struct store_limits limits = { keeper->limits.keep_ns, largest_size(keeper) };

	inventory_evict(&keeper->inventory, limits, remove_piece, keeper);
}

static void end_piece(struct keeper *keeper, struct open_piece *piece)
{
	if (piece->fd >= 0 && fdatasync(piece->fd)) {
		keeper->write_errno = errno;
		complain("the end of %s/%s may be lost: %s", keeper->path, piece->name.text,
			 strerror(errno));
	}
	close_fd(&piece->fd);
}

static bool begin_piece(struct keeper *keeper, struct open_piece *piece,
			const struct piece_name *name)
{
	end_piece(keeper, piece);
	*piece =
		(struct open_piece){ .name = *name,
				     .fd = store_directory_create(&keeper->directory, name->text) };
	return piece->fd >= 0;
}

static bool write_block(struct open_piece *piece, const struct order *order)
{
	bool syncs = piece->name.tier != TIER_DETAIL || !piece->size ||
		     order->window.end_ns - piece->synced_ns >= SYNC_PERIOD_NS;

	if (!write_whole(piece->fd, order->bytes.bytes, order->bytes.size) ||
	    (syncs && fdatasync(piece->fd)))
		return false;
	piece->size += order->bytes.size;
	if (syncs)
		piece->synced_ns = order->window.end_ns;
	return true;
}

/* Nothing within the limits is evicted for room: what has filled the disk may take that too. */
static void give_up_piece(struct keeper *keeper, struct open_piece *piece, struct window block)
{
	int code = errno;

	if (code != keeper->write_errno)
		complain("cannot write to %s: %s. What is stored stays. Nothing is added until %s",
			 keeper->path, strerror(code),
			 code == ENOSPC || code == EDQUOT ? "there is room" : "that is put right");
	keeper->write_errno = code;
	keeper->failed_ns = MAX(keeper->failed_ns, block.end_ns);
	/* Without the part of a block at its end, the piece is whole. */
	if (piece->fd >= 0 && !piece->size)
		unlinkat(keeper->directory.fd, piece->name.text, 0);
	else if (piece->fd >= 0 && ftruncate(piece->fd, (off_t)piece->size))
		complain("%s/%s is left cut off", keeper->path, piece->name.text);
	drop_piece(keeper, &piece->name);
	evict(keeper);
}

/* On a full disk, a small block may still fit at the end of a file's last page. */
static void note_success(struct keeper *keeper, struct window block)
{
	if (!keeper->write_errno || block.start_ns < keeper->failed_ns + tier_block_ns(TIER_DETAIL))
		return;
	complain("writing to %s again", keeper->path);
	keeper->write_errno = 0;
}

static void append(struct keeper *keeper, const struct order *order)
{
	struct open_piece *piece = &keeper->pieces[order->piece.tier];
	bool is_new = strcmp(piece->name.text, order->piece.text) != 0;
	struct stat status;

	if (!is_new && piece->fd < 0)
		return;
	if ((is_new && !begin_piece(keeper, piece, &order->piece)) || !write_block(piece, order) ||
	    fstat(piece->fd, &status)) {
		give_up_piece(keeper, piece, order->window);
		return;
	}
	note_success(keeper, order->window);
	inventory_update(&keeper->inventory, &piece->name, order->window.end_ns,
			 file_bytes_on_disk(&status));
	if (piece->name.tier == TIER_SUMMARY)
		inventory_note_summary(&keeper->inventory, order->window);
	/* Someone has removed it. */
	if (!status.st_nlink)
		drop_piece(keeper, &piece->name);
	if (is_new || keeper->inventory.bytes > largest_size(keeper))
		evict(keeper);
}

static void *keep(void *context)
{
	struct keeper *keeper = context;

	for (struct batch batch; (batch = queue_wait(&keeper->orders)).first;) {
		for (struct order *order; (order = batch_pop(&batch)); free(order)) {
			if (order->bytes.size)
				append(keeper, order);
			else
				inventory_want_detail(&keeper->inventory, order->window);
			keeper->backlog_bytes -= order->bytes.size;
			buffer_free(&order->bytes);
		}
	}
	end_piece(keeper, &keeper->pieces[TIER_DETAIL]);
	return NULL;
}

static void destroy(struct keeper *keeper)
{
	for (enum tier tier = 0; tier < TIERS; tier++)
		close_fd(&keeper->pieces[tier].fd);
	inventory_clear(&keeper->inventory);
	store_directory_close(&keeper->directory);
	free(keeper->path);
	free(keeper);
}

static bool start(struct keeper *keeper, struct error *error)
{
	if (!store_directory_open(&keeper->directory, keeper->path, error))
		return false;

	struct store_limits *limits = &keeper->limits, before = { 0 };

	keeper->opening_time_ns = store_directory_resume(&keeper->directory, keeper->path, &before);
	limits->keep_ns = limits->keep_ns ?: before.keep_ns ?: DEFAULT_KEEP_NS;
	limits->max_bytes = limits->max_bytes ?: before.max_bytes ?: DEFAULT_MAX_BYTES;
	keeper->inventory.end_ns = keeper->opening_time_ns;
	if (!inventory_take(&keeper->inventory, keeper->directory.fd))
		return fail(error, "cannot read %.300s: %s", keeper->path, strerror(errno));
	queue_init(&keeper->orders);

	int code = thread_start(&keeper->thread, keep, keeper);

	return !code || fail(error, "cannot start a thread: %s", strerror(code));
}

struct keeper *keeper_open(const char *path, struct store_limits limits, struct error *error)
{
	struct keeper *keeper = must_zalloc(sizeof(*keeper));

	keeper->path = must_strdup(path);
	keeper->limits = limits;
	for (enum tier tier = 0; tier < TIERS; tier++) {
		keeper->pieces[tier].fd = -1;
		keeper->dropped_ns[tier] = NO_PIECE;
	}
	if (start(keeper, error))
		return keeper;
	destroy(keeper);
	return NULL;
}

bool keeper_close(struct keeper *keeper)
{
	queue_close(&keeper->orders);
	if (!thread_join(keeper->thread)) {
		complain("the disk of %s does not answer, so the last seconds may be missing",
			 keeper->path);
		return false;
	}

	bool is_written = !keeper->write_errno && !keeper->is_behind;

	destroy(keeper);
	return is_written;
}

struct store_limits keeper_limits(const struct keeper *keeper)
{
	return keeper->limits;
}

uint64_t keeper_opening_time_ns(const struct keeper *keeper)
{
	return keeper->opening_time_ns;
}

static void send_order(struct keeper *keeper, struct order order)
{
	struct batch batch = { 0 };

	batch_append(&batch, must_memdup(&order, sizeof(order)));
	queue_put(&keeper->orders, &batch);
}

void keeper_append(struct keeper *keeper, const struct piece_name *piece, struct window block,
		   struct buffer bytes)
{
	bool was_behind = keeper->is_behind;

	keeper->is_behind = keeper->backlog_bytes > (was_behind ? 0 : BACKLOG_LIMIT);
	if (keeper->is_behind && !was_behind)
		complain("the disk of %s does not answer. Nothing is added until it does",
			 keeper->path);
	if (keeper->is_behind) {
		keeper->dropped_ns[piece->tier] = piece->start_ns;
		buffer_free(&bytes);
		return;
	}
	keeper->backlog_bytes += bytes.size;
	send_order(keeper, (struct order){ .piece = *piece, .window = block, .bytes = bytes });
}

bool keeper_has_dropped(struct keeper *keeper, const struct piece_name *piece)
{
	return keeper->dropped_ns[piece->tier] == piece->start_ns;
}

void keeper_want_detail(struct keeper *keeper, struct window window)
{
	if (!keeper->is_behind)
		send_order(keeper, (struct order){ .window = window });
}
