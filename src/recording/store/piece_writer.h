/* Turns the blocks of one piece after another into bytes. */
#pragma once

#include <zstd.h>

#include "recording/codec.h"
#include "recording/finding_records.h"
#include "recording/store/layout.h"
#include "table/finding_log.h"

/* What every piece of a run says of itself, as fields of a Piece. */
void piece_describe_run(struct buffer *fields, const ticked_views *views, char *const *arguments,
			struct store_limits limits);
/* Appends this boot's id. */
void read_boot_id(struct buffer *id);

/* All zeroes is ready for use. */
struct piece_writer {
	ZSTD_CCtx *compressor;
	uint64_t size; /* of the piece so far */
};

/* Both append to `out`. The anchor is of the piece's start, by CLOCK_MONOTONIC. */
void piece_writer_begin(struct piece_writer *writer, const struct buffer *run, uint64_t start_ns,
			struct clock_anchor anchor, struct buffer *out);
/* The window and the findings' times are on the store's clock. */
void piece_writer_add_block(struct piece_writer *writer, struct window window,
			    const struct buffer *records, const struct finding_log *findings,
			    view_namer *name_of, struct buffer *out);
void piece_writer_free(struct piece_writer *writer);
