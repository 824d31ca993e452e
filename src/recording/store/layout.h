/*
 * This directory is the *store*, which `pxtop watch` writes for months. store.proto specifies it,
 * and explains its clock, its tiers, its pieces and their blocks.
 *
 * To write, writer.h takes each tick. It goes into a piece of detail as it is, and into the
 * summaries (summary.h). piece_writer.h turns both into bytes, and keeper.h, on a thread of its
 * own, puts those on the disk and removes what is too old.
 *
 * To read, plan.h chooses the blocks that cover a time, few enough to be read at once, and
 * player.h plays them into aggregators. piece_reader.h checks and expands them.
 *
 * This file has what both know: the tiers, and the names of pieces.
 */
#pragma once

#include <sys/stat.h>

#include "base/vector.h"
#include "base/wall_clock.h"

enum tier {
	TIER_DETAIL,
	TIER_SUMMARY, /* the first of several */
	TIERS = 5,
};

/* The longest that one of its blocks is, give or take a tick. For detail, it is the usual. */
uint64_t tier_block_ns(enum tier tier);

struct piece_name {
	uint64_t start_ns; /* on the store's clock */
	enum tier tier;
	char text[64];
};

typedef VECTOR(struct piece_name) piece_name_list;

struct piece_name piece_name_of(enum tier tier, uint64_t start_ns, uint64_t wall_ns);
/* Appends those in a directory, in order of start, and the coarser first. Sets errno on failure. */
bool piece_names_list(int directory, piece_name_list *names);
/* Whether the path is a directory that `pxtop watch` has written to. */
bool is_store(const char *path);

/* Each is 0 if it has not been given. */
struct store_limits {
	uint64_t keep_ns; /* on the store's clock */
	uint64_t max_bytes;
};

/* The unit of st_blocks, on any file system. */
#define STAT_BLOCK_BYTES 512

/* What a file takes of its disk. */
static inline uint64_t file_bytes_on_disk(const struct stat *status)
{
	return (uint64_t)MAX(status->st_size, status->st_blocks * STAT_BLOCK_BYTES);
}
