/* What every collector's programs share with user space. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CACHE_LINE 64
#define CACHE_ALIGNED __attribute__((aligned(CACHE_LINE)))
#define SHARED_INLINE static inline __attribute__((always_inline))
#define FILTER_CPUS 8192

/* pxtop's pid namespace. */
struct own_namespace {
	uint64_t address;
	uint64_t level;
};

/* Fixed before loading, so that the verifier removes the branches that a run does not need. */
struct settings {
	uint64_t cgroup_id; /* count only tasks in this subtree; 0 for all */
	uint64_t ring_bytes;
	struct own_namespace namespace;
	uint32_t cgroup_hierarchy; /* of cgroup_id: 0 for v2 */
	uint32_t page_shift;
	uint32_t bank_slots;	/* a power of two */
	uint32_t spare_slots;	/* 0, or a power of two */
	uint32_t user_pages;	/* of a user stack, to copy */
	bool exact;		/* a stack for every wait */
	bool whole_machine;	/* tasks that have no slot, such as idle, are targets too */
	bool counts_parked;	/* the lock view wants every futex wait */
	bool shuns_user_memory; /* bpf_probe_read_user() can freeze this kernel */
	bool some_cpus;
	uint64_t cpus[FILTER_CPUS / 64];
};

/* Written by user space while the programs run. */
struct control {
	uint64_t start_ns; /* 0 until counting starts */
	uint64_t threshold_ns;
	uint32_t bank; /* the one that the programs write: 0 or 1 */
} CACHE_ALIGNED;

#define BANK_WRITERS 4
#define DRAW_STRATA 32

/* The head of each collector's per-CPU state. */
struct cpu_common {
	uint32_t writing[BANK_WRITERS];
	uint32_t bank_first[2]; /* 1 + the first used slot of each bank */
	uint64_t lost;
	uint64_t unmatched;
	uint64_t direct_dropped;
	uint64_t own_misses; /* runs that the kernel skipped, and that were not wanted anyway */
	uint32_t draws[DRAW_STRATA]; /* see budget.h */
};

/*
 * Each CPU counts in its own two banks of slots. It writes one while user space reads and clears
 * the other. A bank is `bank_slots` hashed slots, one overflow slot for each kind, and then
 * `spare_slots` hashed slots in which a lock's count is kept for all of one process's waiters at
 * once. The detail of such a tag is the process.
 */
struct bank_slot {
	uint64_t tag; /* 0 while the slot is free */
	uint64_t address;
	uint32_t next; /* 1 + the next used slot */
	uint32_t padding;
};

#define TAG_USED (UINT64_C(1) << 63)
#define TAG_OVERFLOW (UINT64_C(1) << 62)
#define TAG_ANY_THREAD (UINT64_C(1) << 61) /* in a spare slot */

/* `detail` has 16 bits. */
static inline uint64_t make_tag(uint8_t kind, uint32_t detail, uint32_t number)
{
	return TAG_USED | (uint64_t)kind << 48 | (uint64_t)(detail & 0xffff) << 32 | number;
}

static inline uint8_t tag_kind(uint64_t tag)
{
	return (uint8_t)(tag >> 48);
}

static inline uint32_t tag_detail(uint64_t tag)
{
	return (uint16_t)(tag >> 32);
}

static inline uint32_t tag_number(uint64_t tag)
{
	return (uint32_t)tag;
}

/*
 * An open wait is one word: its start time above five flag bits. The hook that ends the wait
 * exchanges the word, and whoever reports the wait as open sets OPEN_REPORTED with a
 * compare-and-swap. So both agree on who accounts for it, with no lock.
 */
#define OPEN_SHIFT 5
#define OPEN_STATE 0x3		 /* the collector's own */
#define OPEN_REPORTED 0x4	 /* user space holds the wait as an interval, and needs its end */
#define OPEN_STACKED 0x8	 /* user space has its stack */
#define OPEN_BEFORE_TRACING 0x10 /* it began before pxtop did */

static inline uint64_t open_word(uint64_t start_ns, uint64_t flags)
{
	return start_ns << OPEN_SHIFT | flags;
}

static inline uint64_t open_start_ns(uint64_t word)
{
	return word >> OPEN_SHIFT;
}
