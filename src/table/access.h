/*
 * How the c2c view uses a key and stats. A key is one instruction's accesses to one place
 * in a cache line, by one thread on one CPU. Its address and number name the line, its name is that
 * of the mapping, and its stack is the name of the data, if there is one, and then the instruction.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LINE_BYTES 64
#define NO_LINE 0 /* the number of samples that belong to none */

/* It is kept in the key's kind. */
struct access_shape {
	uint32_t offset;
	uint32_t size; /* 0 if it is not known */
	bool write;
	bool kernel;
};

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

/* A stats's count is its samples. Recordings store the first of these by number. */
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

static inline void memory_counters_merge(uint64_t *counters, const uint64_t *other)
{
	for (int i = 0; i < MEMORY_COUNTERS; i++) {
		bool takes_maximum = (i >= MEMORY_WATCH_HITS && i <= MEMORY_DOUBTED) ||
				     i == MEMORY_FIRST_SEEN || i == MEMORY_LAST_SEEN ||
				     i == CYCLES_LONGEST;

		if (!takes_maximum)
			counters[i] += other[i];
		else if (other[i] > counters[i])
			counters[i] = other[i];
	}
}

enum engine {
	ENGINE_AUTO, /* or none, in the other views */
	ENGINE_HARDWARE,
	ENGINE_SOFTWARE,
};

static inline const char *engine_name(enum engine engine)
{
	return engine == ENGINE_HARDWARE   ? "hardware"
	       : engine == ENGINE_SOFTWARE ? "software"
					   : "auto";
}

#define SHARE_UNIT 1000000 /* shares are in millionths */

static inline double share_percent(uint64_t share)
{
	return 100 * (double)share / SHARE_UNIT;
}
