/* A row of the c2c view: who uses which bytes of a cache line, and what that comes to. */
#pragma once

#include "entries/c2c.h"
#include "table/table.h"

enum sharing {
	SHARING_UNCONFIRMED,
	SHARING_FALSE,
	SHARING_TRUE,
	SHARING_MIXED,
};

/* One instruction's accesses to one place, by one thread. Its frames belong to the row. */
struct line_access {
	struct access_shape shape;
	uint32_t pid, tid;
	char comm[COMM_SIZE];
	const struct frame *data; /* NULL if it is in no variable */
	/* These two are NULL until they are named. */
	const struct frame *function; /* that the instruction is in */
	const struct frame *source;   /* the program's own line: see own_source.h */
	uint64_t samples;
	uint64_t counters[MEMORY_COUNTERS];
	VECTOR(uint32_t) cpus; /* in order */
};

struct line_thread {
	uint32_t pid, tid;
	const char *comm;
	uint64_t touched, written;  /* a bit for each byte */
	uint64_t first_ns, last_ns; /* at which it was seen; the last is 0 if that is not known */
	uint64_t samples;
	uint64_t evidence; /* its samples and watchpoint hits */
};

struct cache_line {
	enum engine engine;
	enum sharing sharing;
	VECTOR(struct line_access) accesses; /* by offset and thread */
	VECTOR(struct line_thread) threads;
	uint64_t common_bytes; /* that one thread writes and another uses */
	uint64_t own_bytes;    /* of a thread that shares the line falsely */
	uint64_t share;	       /* of all samples, or of all HITM and peer hits */
	bool is_kernel, was_watched;
};

/* What the query of a c2c table needs beside the usual. */
struct line_settings {
	enum engine engine;
	uint64_t least_share;	/* for the software engine */
	uint64_t least_latency; /* of a line's slowest load, for the hardware engine */
};

/* A query's `refine`: gives each row its line, and keeps those that may be contended. */
bool line_refine(struct row *row, const struct row *summary, const void *argument);
void line_destroy(void *detail);
/* Sets the verdict from the accesses and threads. */
void line_classify(struct cache_line *line);

static inline const struct cache_line *line_of(const struct row *row)
{
	return row->detail;
}

static inline uint64_t row_counter(const struct row *row, enum memory_counter counter)
{
	return memory_counters_of(&row->stats)[counter];
}

static inline uint64_t row_hitm(const struct row *row)
{
	return row_counter(row, LOAD_LOCAL_HITM) + row_counter(row, LOAD_REMOTE_HITM);
}

static inline uint64_t row_peer_hits(const struct row *row)
{
	return row_counter(row, LOAD_LOCAL_PEER) + row_counter(row, LOAD_REMOTE_PEER);
}

/* An access of unknown size is taken for its first byte. */
static inline uint64_t access_bytes(struct access_shape shape)
{
	return (shape.size >= LINE_BYTES ? UINT64_MAX : (UINT64_C(1) << MAX(shape.size, 1)) - 1)
	       << shape.offset;
}
