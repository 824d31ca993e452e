/*
 * Reads a recording's records in order of time, in bounded memory. It does the job of perf's
 * ordered_events.
 *
 * A first pass cuts the file into blocks, and keeps the range of times in each. The second loads a
 * block only when time reaches it, so it holds about one for each CPU, whatever order the file is
 * in and whether or not it has FINISHED_ROUND records. Records that cannot be read twice, because
 * they came from a pipe or a decompressor, are first spooled to a temporary file.
 */
#pragma once

#include "base/error.h"
#include "perf/merge.h"

struct block {
	struct merge_position first, last;
	uint64_t offset;
	uint32_t size;
	int fd;
};

/* All zeroes, with `events` set, is empty. */
struct order {
	struct perf_events *events;
	VECTOR(struct block) blocks;
	uint64_t bytes, loaded_bytes;

	bool has_spool;
	int spool_fd;
	uint64_t spool_size; /* with what is still unwritten */
	struct buffer unwritten;

	size_t next_block;
	struct merger merger;
	int read_errno; /* of a block that could not be read again */
};

/* Adds a record that lies in a file, which must stay open. */
void order_add(struct order *order, int fd, uint64_t offset, uint32_t size, uint64_t time_ns);
/* Lets a block run on over a small record that is of no further use. */
void order_skip(struct order *order, int fd, uint64_t offset, uint32_t size);
/* Keeps a copy of a record. */
bool order_spool(struct order *order, const void *record, uint32_t size, uint64_t time_ns,
		 struct error *error);
/* Ends the first pass. */
bool order_finish(struct order *order, struct error *error);
void order_free(struct order *order);

/* The next record, or NULL if it is later than that or there is none. It lasts until the next. */
const void *order_next(struct order *order, uint64_t until_ns);
/* Goes back to before the first record. */
void order_rewind(struct order *order);
