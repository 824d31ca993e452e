/* Reads one piece. Nothing in it is trusted, and it may be growing. */
#pragma once

#include <zstd.h>

#include "recording/finding_records.h"
#include "recording/store/layout.h"
#include "table/history.h"

struct stored_block {
	struct window window; /* on the store's clock */
	uint64_t body_offset, body_size, records_size;
	struct buffer head;
};

enum piece_state {
	PIECE_UNREAD,
	PIECE_WHOLE,
	/* In these two, the blocks before the fault are sound. */
	PIECE_CUT_OFF,
	PIECE_DAMAGED,
	PIECE_TOO_NEW,
	PIECE_EVICTED,
	PIECE_UNREADABLE, /* see `read_errno` */
};

/* Set the name, and zero the rest. */
struct piece {
	struct piece_name name;
	enum piece_state state;
	int read_errno;
	int fd; /* if it has blocks, so that it can be read even once it is evicted */
	struct clock_anchor anchor; /* of its start, by the machine's CLOCK_MONOTONIC */
	struct buffer head;
	VECTOR(struct stored_block) blocks;
};

/* Checks all of it and lists its blocks, unless that has been done. */
void piece_read(struct piece *piece, int directory);
void piece_free(struct piece *piece);

/* What a piece says of the run that wrote it. The texts last as long as the piece. */
struct stored_run {
	const char *recorder, *hostname, *release, *architecture, *command_line, *boot_id;
	uint64_t version;
	uint32_t cpu_count;
	struct store_limits limits;
};

struct stored_run piece_run(const struct piece *piece);
/* Whether it holds that view, and with which threshold. */
bool piece_has_view(const struct piece *piece, const char *name, uint64_t *threshold_ns);

/* On the store's clock, as far as it can be read. */
static inline uint64_t piece_end_ns(const struct piece *piece)
{
	size_t count = piece->blocks.count;

	return count ? piece->blocks.items[count - 1].window.end_ns : piece->name.start_ns;
}

/* The wall time of a time on the store's clock. */
static inline uint64_t piece_wall_ns(const struct piece *piece, uint64_t time_ns)
{
	return piece->anchor.wall_ns + (time_ns - piece->name.start_ns);
}

void block_read_findings(const struct stored_block *block, finding_taker *take, void *context);

/* Expands the blocks of a piece, which can be done only in order. All zeroes has no piece. */
struct piece_cursor {
	ZSTD_DCtx *decompressor;
	const struct piece *piece;
	size_t next;
	struct buffer records; /* of the block before that */
};

void piece_cursor_start(struct piece_cursor *cursor, const struct piece *piece);
/* After a failure, the rest of the piece cannot be read. */
bool piece_cursor_advance(struct piece_cursor *cursor);
void piece_cursor_free(struct piece_cursor *cursor);
