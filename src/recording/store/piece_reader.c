/* Checks the frames of a piece, and expands its blocks. */
#include "recording/store/piece_reader.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/cpus.h"
#include "base/file.h"
#include "recording/format.h"
#include "recording/store/format.h"

/* So that no sum of times can overflow. */
#define TIME_LIMIT_NS (INT64_MAX / 2)
#define BLOCK_LIMIT 65536

struct frame_reader {
	int fd;
	uint64_t offset, file_size;
	struct buffer bytes;
	struct cursor head;
	uint64_t body_size;
	uint64_t records_size; /* of all its blocks so far */
};

/* Returns PIECE_WHOLE if it has read one. */
static enum piece_state read_frame(struct frame_reader *reader)
{
	uint32_t prefix[FRAME_PREFIX_BYTES / sizeof(uint32_t)];
	uint64_t left = reader->file_size - reader->offset;

	if (left < sizeof(prefix))
		return PIECE_CUT_OFF;
	if (!read_at(reader->fd, prefix, sizeof(prefix), reader->offset))
		return PIECE_DAMAGED;

	uint64_t head_size = le32toh(prefix[1]), body_size = le32toh(prefix[2]);
	uint64_t size = sizeof(prefix) + head_size + body_size;

	if (head_size > FRAME_PART_LIMIT || body_size > FRAME_PART_LIMIT)
		return PIECE_DAMAGED;
	if (size > left)
		return PIECE_CUT_OFF;
	buffer_truncate(&reader->bytes, 0);

	uint8_t *bytes = (uint8_t *)buffer_extend(&reader->bytes, size);

	if (!read_at(reader->fd, bytes, size, reader->offset) ||
	    crc32_z(0, bytes + sizeof(uint32_t), size - sizeof(uint32_t)) != le32toh(prefix[0]))
		return PIECE_DAMAGED;
	reader->head = cursor_over(bytes + sizeof(prefix), head_size);
	reader->body_size = body_size;
	reader->offset += size;
	return PIECE_WHOLE;
}

static enum piece_state read_start(struct piece *piece, struct frame_reader *reader)
{
	char magic[PIECE_MAGIC_BYTES];
	struct wire_message fields;

	if (reader->file_size < sizeof(magic))
		return PIECE_CUT_OFF;
	if (!read_at(reader->fd, magic, sizeof(magic), 0) ||
	    memcmp(magic, PIECE_MAGIC, sizeof(magic)) != 0)
		return PIECE_DAMAGED;
	reader->offset = sizeof(magic);

	enum piece_state state = read_frame(reader);

	if (state != PIECE_WHOLE)
		return state;
	if (!wire_read(reader->head, &fields))
		return PIECE_DAMAGED;
	if (wire_number(&fields, PIECE_VERSION) > STORE_VERSION)
		return PIECE_TOO_NEW;
	piece->anchor = (struct clock_anchor){ .time_ns = wire_number(&fields, PIECE_MONOTONIC),
					       .wall_ns = wire_number(&fields, PIECE_WALL) };
	if (wire_number(&fields, PIECE_START) != piece->name.start_ns ||
	    piece->anchor.wall_ns - 1 >= TIME_LIMIT_NS)
		return PIECE_DAMAGED;
	buffer_append(&piece->head, reader->head.next, reader->head.left);
	return PIECE_WHOLE;
}

static bool add_block(struct piece *piece, struct frame_reader *reader)
{
	uint64_t start_ns = piece_end_ns(piece);
	struct wire_message fields;

	if (!wire_read(reader->head, &fields))
		return false;

	struct stored_block block = {
		.window = { wire_number(&fields, BLOCK_START), wire_number(&fields, BLOCK_END) },
		.body_offset = reader->offset - reader->body_size,
		.body_size = reader->body_size,
		.records_size = wire_number(&fields, BLOCK_RECORDS_SIZE),
	};

	if (block.window.start_ns != start_ns || block.window.end_ns <= start_ns ||
	    block.window.end_ns > TIME_LIMIT_NS || block.records_size > BLOCK_RECORDS_LIMIT ||
	    piece->blocks.count == BLOCK_LIMIT)
		return false;
	reader->records_size += block.records_size;
	if (reader->records_size > MAX(FREE_EXPANSION_BYTES, reader->offset * EXPANSION_LIMIT))
		return false;
	if (wire_bytes(&fields, BLOCK_FINDING).left)
		buffer_append(&block.head, reader->head.next, reader->head.left);
	vector_push(&piece->blocks, block);
	return true;
}

void piece_read(struct piece *piece, int directory)
{
	if (piece->state != PIECE_UNREAD)
		return;

	/* It could be a FIFO, or a link to a device. */
	scoped_fd int fd =
		openat(directory, piece->name.text, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
	struct stat status;

	if (fd < 0 || fstat(fd, &status)) {
		piece->read_errno = errno;
		piece->state = errno == ENOENT ? PIECE_EVICTED : PIECE_UNREADABLE;
		return;
	}

	struct frame_reader reader = { .fd = fd, .file_size = (uint64_t)status.st_size };

	piece->state = S_ISREG(status.st_mode) ? read_start(piece, &reader) : PIECE_DAMAGED;
	while (piece->state == PIECE_WHOLE && reader.offset < reader.file_size) {
		piece->state = read_frame(&reader);
		if (piece->state == PIECE_WHOLE && !add_block(piece, &reader))
			piece->state = PIECE_DAMAGED;
	}
	buffer_free(&reader.bytes);
	if (piece->blocks.count)
		piece->fd = take_fd(&fd);
}

void piece_free(struct piece *piece)
{
	if (piece->blocks.count)
		close_fd(&piece->fd);
	vector_for_each(block, &piece->blocks)
		buffer_free(&block->head);
	vector_free(&piece->blocks);
	buffer_free(&piece->head);
}

struct stored_run piece_run(const struct piece *piece)
{
	struct wire_message fields;

	wire_read(cursor_over(piece->head.bytes, piece->head.size), &fields);
	return (struct stored_run){
		.version = wire_number(&fields, PIECE_VERSION),
		.recorder = wire_text(&fields, PIECE_RECORDER),
		.hostname = wire_text(&fields, PIECE_HOSTNAME),
		.release = wire_text(&fields, PIECE_RELEASE),
		.architecture = wire_text(&fields, PIECE_ARCHITECTURE),
		.command_line = wire_text(&fields, PIECE_COMMAND_LINE),
		.boot_id = wire_text(&fields, PIECE_BOOT_ID),
		.cpu_count = (uint32_t)MIN(wire_number(&fields, PIECE_CPU_COUNT), CPU_LIMIT),
		.limits = { wire_number(&fields, PIECE_KEEP),
			    wire_number(&fields, PIECE_MAX_BYTES) },
	};
}

bool piece_has_view(const struct piece *piece, const char *name, uint64_t *threshold_ns)
{
	struct cursor head = cursor_over(piece->head.bytes, piece->head.size);
	struct wire_message view;

	for (struct wire_field field; wire_next(&head, &field);) {
		if (field.field != PIECE_VIEW || !wire_read(field.bytes, &view) ||
		    strcmp(wire_text(&view, VIEW_NAME), name) != 0)
			continue;
		*threshold_ns = wire_number(&view, VIEW_THRESHOLD);
		return true;
	}
	return false;
}

void block_read_findings(const struct stored_block *block, finding_taker *take, void *context)
{
	struct cursor head = cursor_over(block->head.bytes, block->head.size);

	for (struct wire_field field; wire_next(&head, &field);) {
		if (field.field == BLOCK_FINDING)
			finding_read(field.bytes, take, context);
	}
}

void piece_cursor_start(struct piece_cursor *cursor, const struct piece *piece)
{
	if (!cursor->decompressor)
		cursor->decompressor = ZSTD_createDCtx();
	if (!cursor->decompressor)
		memory_exhausted();
	ZSTD_DCtx_reset(cursor->decompressor, ZSTD_reset_session_only);
	ZSTD_DCtx_setParameter(cursor->decompressor, ZSTD_d_windowLogMax, WINDOW_LOG_LIMIT);
	cursor->piece = piece;
	cursor->next = 0;
}

/* The buffer grows with what comes out, and not by what the head claims. */
static bool expand(struct piece_cursor *cursor, ZSTD_inBuffer input, uint64_t claimed_size)
{
	struct buffer *records = &cursor->records;

	buffer_truncate(records, 0);
	for (bool is_full = true; is_full || input.pos < input.size;) {
		size_t room = ZSTD_DStreamOutSize(), start = records->size;
		ZSTD_outBuffer output = { .dst = buffer_extend(records, room), .size = room };
		size_t result = ZSTD_decompressStream(cursor->decompressor, &output, &input);

		buffer_truncate(records, start + output.pos);
		if (ZSTD_isError(result) || records->size > claimed_size)
			return false;
		is_full = output.pos == room;
	}
	return records->size == claimed_size;
}

bool piece_cursor_advance(struct piece_cursor *cursor)
{
	if (cursor->next >= cursor->piece->blocks.count)
		return false;

	const struct stored_block *block = &cursor->piece->blocks.items[cursor->next];
	scoped_free char *body = must_malloc(block->body_size);
	bool is_read = read_at(cursor->piece->fd, body, block->body_size, block->body_offset) &&
		       expand(cursor, (ZSTD_inBuffer){ .src = body, .size = block->body_size },
			      block->records_size);

	cursor->next = is_read ? cursor->next + 1 : SIZE_MAX;
	return is_read;
}

void piece_cursor_free(struct piece_cursor *cursor)
{
	ZSTD_freeDCtx(cursor->decompressor);
	buffer_free(&cursor->records);
	*cursor = (struct piece_cursor){ 0 };
}
