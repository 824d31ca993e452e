/*
 * The entries of the c2c view. One entry is one instruction's accesses to one place in a cache
 * line, by one thread on one CPU. Its address is the line's, and its name is the mapping's. Its
 * stack is the name of the data, if there is one, and then the instruction. Its count is of
 * samples.
 */
#pragma once

#include "table/entry.h"

#define LINE_BYTES 64
#define NO_LINE 0 /* in place of a line's id, for samples that belong to none */

struct access_shape {
	uint8_t offset; /* in the line */
	uint8_t size;	/* 0 if it is not known */
	bool write;
	bool kernel;
};

struct c2c_key {
	uint32_t line_id; /* processes can have different lines at one address */
	struct access_shape shape;
};

/* As one number, which recordings store. */
static inline uint32_t access_pack(struct access_shape shape)
{
	return shape.offset % LINE_BYTES | (shape.size & 0x7f) << 6 | (uint32_t)shape.write << 13 |
	       (uint32_t)shape.kernel << 14;
}

static inline struct access_shape access_unpack(uint32_t kind)
{
	return (struct access_shape){ .offset = kind % LINE_BYTES,
				      .size = kind >> 6 & 0x7f,
				      .write = kind >> 13 & 1,
				      .kernel = kind >> 14 & 1 };
}

/* What a watchpoint found of an access that samples suggest. Each outweighs those before it. */
enum access_check {
	ACCESS_ASSUMED, /* it needs no check, since no jump leads to its instruction's end */
	ACCESS_UNCHECKED,
	ACCESS_SKIPPED, /* its thread ran and did not make it, so it must have jumped over it */
	ACCESS_SEEN,
};

/* Recordings store the first of these by number. */
enum memory_counter {
	MEMORY_LOADS,
	MEMORY_STORES,

	/* The software engine's. These say what was found, so they merge by their maximum. */
	MEMORY_WATCH_HITS,
	MEMORY_CONFIRMED,
	MEMORY_CLEARED,
	MEMORY_DOUBTED, /* several threads use it, but were never watched at one time */
	MEMORY_UNDECODED,
	/* Both engines'. These two merge by their maximum, and so the first is kept inverted. */
	MEMORY_FIRST_SEEN,
	MEMORY_LAST_SEEN,
	MEMORY_CHECK, /* the software engine's enum access_check, which merges likewise */
	MEMORY_SOFTWARE_COUNTERS,

	/* The hardware engine's, as perf c2c counts them. One sample can be in several. */
	MEMORY_LOCKED = MEMORY_SOFTWARE_COUNTERS,
	MEMORY_BLOCKED_BY_DATA,
	MEMORY_BLOCKED_BY_ADDRESS,
	MEMORY_UNPARSED,
	LOAD_NO_ADDRESS,
	LOAD_UNCACHED,
	LOAD_IO,
	LOAD_MISS,
	LOAD_FILL_BUFFER,
	LOAD_L1,
	LOAD_L2,
	LOAD_LLC,
	LOAD_LOCAL_HITM,
	LOAD_REMOTE_HITM,
	LOAD_REMOTE_HIT,
	LOAD_LOCAL_PEER,
	LOAD_REMOTE_PEER,
	LOAD_LOCAL_DRAM,
	LOAD_REMOTE_DRAM,
	LOAD_EXCLUSIVE,
	LOAD_SHARED,
	STORE_NO_ADDRESS,
	STORE_UNCACHED,
	STORE_L1_HIT,
	STORE_L1_MISS,
	STORE_NO_LEVEL,
	CYCLES_OF_LOADS,
	CYCLES_OF_LOCAL_HITM,
	CYCLES_OF_REMOTE_HITM,
	CYCLES_LONGEST,
	MEMORY_COUNTERS,
};

static inline void memory_counters_set_times(uint64_t *counters, uint64_t first_ns,
					     uint64_t last_ns)
{
	counters[MEMORY_FIRST_SEEN] = ~first_ns;
	counters[MEMORY_LAST_SEEN] = last_ns;
}

void memory_counters_merge(uint64_t *counters, const uint64_t *other);

extern const struct entry_type c2c_entries;

struct c2c_key c2c_key_of(const struct key *key);
void c2c_key_set(struct key *key, struct c2c_key own);

/* MEMORY_COUNTERS of them, which are all zero if the statistics have none. */
const uint64_t *memory_counters_of(const struct stats *stats);
/* Statistics to merge into others. They borrow the counters, and so must not be freed. */
struct stats c2c_stats(uint64_t samples, uint64_t total_ns, uint64_t *counters);

/* How accesses are found: by a PMU's memory events, or by a timer and watchpoints. */
enum engine {
	ENGINE_AUTO,
	ENGINE_HARDWARE,
	ENGINE_SOFTWARE,
};

const char *engine_name(enum engine engine);
