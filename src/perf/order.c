/* Reads a recording's records in order of time. */
#include "perf/order.h"

#include <errno.h>

#include "base/file.h"

#define BLOCK_BYTES 32768
#define SPOOL_CHUNK (1U << 20)
/* If more blocks than this span one moment, groups of so many are sorted on disk first. */
#define OVERLAP_LIMIT 512
#define SORTED_OVERLAP_LIMIT 4096

/* Returns the last block if it has taken in the record, or else NULL. */
static struct block *extend(struct order *order, int fd, uint64_t offset, uint32_t size)
{
	struct block *block =
		order->blocks.count ? &order->blocks.items[order->blocks.count - 1] : NULL;

	if (!block || block->fd != fd || block->offset + block->size != offset ||
	    block->size + size > BLOCK_BYTES)
		return NULL;
	block->size += size;
	return block;
}

void order_skip(struct order *order, int fd, uint64_t offset, uint32_t size)
{
	if (extend(order, fd, offset, size))
		order->bytes += size;
}

void order_add(struct order *order, int fd, uint64_t offset, uint32_t size, uint64_t time_ns)
{
	struct block *block = extend(order, fd, offset, size);

	order->bytes += size;
	if (block) {
		block->first.time_ns = MIN(block->first.time_ns, time_ns);
		block->last.time_ns = MAX(block->last.time_ns, time_ns);
		return;
	}

	struct merge_position position = { .time_ns = time_ns, .batch = order->blocks.count };

	vector_push(&order->blocks, (struct block){ .first = position,
						    .last = position,
						    .offset = offset,
						    .size = size,
						    .fd = fd });
}

static bool write_spool(struct order *order, struct error *error)
{
	if (!order->has_spool)
		return true;

	bool is_written =
		order->spool_fd >= 0 &&
		write_whole(order->spool_fd, order->unwritten.bytes, order->unwritten.size);

	buffer_truncate(&order->unwritten, 0);
	if (!is_written)
		return fail(error,
			    "its records need a temporary file, and %s cannot take one: %s. Set "
			    "TMPDIR to a directory with room",
			    temporary_directory(), strerror(errno));
	return true;
}

bool order_spool(struct order *order, const void *record, uint32_t size, uint64_t time_ns,
		 struct error *error)
{
	if (!order->has_spool)
		order->spool_fd = open_temporary();
	order->has_spool = true;
	order_add(order, order->spool_fd, order->spool_size, size, time_ns);
	order->spool_size += size;
	buffer_append(&order->unwritten, record, size);
	if (order->spool_fd < 0 || order->unwritten.size >= SPOOL_CHUNK)
		return write_spool(order, error);
	return true;
}

static int compare_positions(const void *left, const void *right)
{
	return merge_compare(*(const struct merge_position *)left,
			     *(const struct merge_position *)right);
}

/* Sorts the blocks by their first records, and returns the most that will be loaded at once. */
static size_t sort_blocks(struct order *order)
{
	VECTOR(struct merge_position) lasts = { 0 };
	size_t ended = 0, overlap = 0;

	vector_sort(&order->blocks, compare_positions);
	vector_for_each(block, &order->blocks)
		vector_push(&lasts, block->last);
	vector_sort(&lasts, compare_positions);
	for (size_t begun = 0; begun < lasts.count; begun++) {
		while (merge_compare(lasts.items[ended], order->blocks.items[begun].first) < 0)
			ended++;
		overlap = MAX(overlap, begun + 1 - ended);
	}
	vector_free(&lasts);
	return overlap;
}

static void load(struct order *order, const struct block *block)
{
	scoped_buffer struct buffer records = { 0 };

	if (read_at(block->fd, buffer_extend(&records, block->size), block->size, block->offset))
		merger_add(&order->merger, order->events, &records, block->first.batch);
	else
		order->read_errno = errno;
}

static int compare_batches(const void *left, const void *right)
{
	const struct block *a = left, *b = right;

	return COMPARE(a->first.batch, b->first.batch);
}

/* Merges each OVERLAP_LIMIT blocks into one sorted run in the spool, as an external sort does. */
static bool sort_on_disk(struct order *order, struct error *error)
{
	__typeof__(order->blocks) unsorted = order->blocks;
	bool spooled = true;

	order->blocks = (__typeof__(unsorted)){ 0 };
	order->bytes = 0;
	vector_sort(&unsorted, compare_batches);
	for (size_t i = 0; spooled && i < unsorted.count; i++) {
		load(order, &unsorted.items[i]);
		if ((i + 1) % OVERLAP_LIMIT && i + 1 < unsorted.count)
			continue;
		while (spooled && merger_peek(&order->merger)) {
			uint64_t time_ns = merger_peek(&order->merger)->time_ns;
			const void *record = merger_take(&order->merger);

			spooled = order_spool(order, record,
					      record_header_at(record, order->events->swapped).size,
					      time_ns, error);
		}
	}
	vector_free(&unsorted);
	return spooled && write_spool(order, error);
}

bool order_finish(struct order *order, struct error *error)
{
	if (!write_spool(order, error))
		return false;
	if (sort_blocks(order) <= OVERLAP_LIMIT)
		return true;
	if (!sort_on_disk(order, error))
		return false;
	if (sort_blocks(order) > SORTED_OVERLAP_LIMIT)
		return fail(error, "it is too large to sort, with its records so far out of order");
	return true;
}

void order_free(struct order *order)
{
	vector_free(&order->blocks);
	buffer_free(&order->unwritten);
	merger_free(&order->merger);
	if (order->has_spool)
		close_fd(&order->spool_fd);
}

const void *order_next(struct order *order, uint64_t until_ns)
{
	const struct merge_position *next = merger_peek(&order->merger);

	for (; order->next_block < order->blocks.count; order->next_block++) {
		const struct block *block = &order->blocks.items[order->next_block];

		if (next && merge_compare(*next, block->first) < 0)
			break;
		load(order, block);
		order->loaded_bytes += block->size;
		next = merger_peek(&order->merger);
	}
	return next && next->time_ns <= until_ns ? merger_take(&order->merger) : NULL;
}

void order_rewind(struct order *order)
{
	merger_free(&order->merger);
	order->next_block = 0;
	order->loaded_bytes = 0;
}
