/*
 * pxtop's BPF programs time waits and interrupts inside the kernel. Most events are only added to a
 * counter. A sample of them, and those that reach the user's threshold, also go to user space
 * through a ring buffer. At each tick (the interval at which pxtop updates its tables)
 * src/collect/bpf reads the counters, and a task iterator reports the waits that are still open.
 *
 * Each .bpf.c is one BPF object. The first three are the collectors:
 *
 *   scheduler.bpf.c  time off and on the CPU, wakers, futexes and their owners
 *   lock.bpf.c       waits for kernel locks
 *   kwork.bpf.c      interrupts, softirqs and work items
 *   tasks.bpf.c      marks the tasks to trace (the targets) by giving them task storage
 *   text.bpf.c       copies kernel code for the c2c view
 *
 * A .bpf.h is part of one or more of those objects. A plain .h can be compiled for user space too:
 * it has the layouts that both sides share, or logic that the decoders of perf records use as well.
 * wait_record.h defines the records, budget.h decides which waits get a stack, and kernel.h
 * declares the kernel's types for CO-RE. Maps whose names begin with "shared_" are common to all
 * the objects.
 *
 * This file has what every collector shares with user space: its settings, its counter tables and
 * the word that holds an open wait. collector.bpf.h has the programs' side of them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "hook_groups.h"

#define CACHE_LINE 64
#define CACHE_ALIGNED __attribute__((aligned(CACHE_LINE)))
#define SHARED_INLINE static inline __attribute__((always_inline))
#define FILTER_CPUS 8192

/* pxtop's pid namespace. */
struct own_namespace {
	uint64_t address;
	uint64_t level;
};

/* How many slots the counter tables have: see struct counter_slot. */
struct counter_layout {
	uint32_t pool_slots;	 /* in each of the two pools */
	uint32_t most_per_cpu;	 /* that a CPU may take from a pool */
	uint32_t overflow_slots; /* of each table: one for each kind of counter */
	uint32_t spare_slots;	 /* of each table: 0, or a power of two */
};

/* Fixed before loading, so that the verifier removes the branches that a run does not need. */
struct settings {
	uint64_t cgroup_id; /* count only tasks in this subtree; 0 for all */
	uint64_t ring_bytes;
	struct own_namespace namespace;
	uint32_t cgroup_hierarchy; /* of cgroup_id: 0 for v2 */
	uint32_t page_shift;
	struct counter_layout counters;
	uint32_t user_pages;	 /* of a user stack, to copy */
	bool exact;		 /* take a stack for every wait */
	bool whole_machine;	 /* tasks with no storage, such as idle, are targets too */
	bool counts_parked;	 /* the lock view also wants futexes that are no locks */
	bool avoids_user_memory; /* bpf_probe_read_user() can freeze this kernel */
	bool some_cpus;		 /* count only on those in `cpus` */
	uint64_t cpus[FILTER_CPUS / 64];
};

/* On a line of its own, since every CPU writes it. */
struct counter_pools {
	uint32_t taken[2]; /* how many slots have been asked of each */
} CACHE_ALIGNED;

/* Written by user space while the programs run. The programs write only `pools`. */
struct control {
	uint64_t start_ns;     /* 0 until counting starts */
	uint64_t threshold_ns; /* an event this long is a direct event: see wait_record.h */
	uint32_t active_table; /* the counter table that the programs write: 0 or 1 */
	struct burst_control bursts;
	struct counter_pools pools;
} CACHE_ALIGNED;

/* Programs that can interrupt each other on one CPU each have their own `writing` flag. */
#define COUNTER_WRITERS 4
#define DRAW_STRATA 32

/* The head of each collector's per-CPU state. */
struct cpu_common {
	uint32_t writing[COUNTER_WRITERS]; /* set while a program updates a counter table */
	uint32_t first_used[2];		   /* a link to the used slots of each table */
	uint64_t lost;			   /* records or events that there was no room for */
	uint64_t unmatched;		   /* begins with no end, and ends with no begin */
	uint64_t direct_dropped;	   /* direct events that were counted but not sent */
	uint64_t own_misses; /* recursion misses on our own rings' locks, which lose nothing */
	uint32_t draws[DRAW_STRATA]; /* the last sampling draws: see budget.h */
};

/*
 * The counters are double-buffered and per CPU. Each CPU has two counter tables, and writes one
 * while user space reads and clears the other. So counting takes no lock and writes no cache line
 * that CPUs share.
 *
 * A table is a hash table, whose key is a tag and an address. It has three kinds of slots:
 *
 *   - pooled slots, one for each key. A CPU takes them as it needs them from a pool that all CPUs
 *     share, so a busy CPU has the room that idle and offline ones leave. Taking one is the only
 *     write to a shared line. There is a pool for the tables 0 and one for the tables 1;
 *   - spare slots, each for all of one process's waiters on one lock, if they get no pooled slot;
 *   - one overflow slot for each kind of counter, for the keys that find no other.
 *
 * All are in one array, which user space maps: the two pools, and then each table's own overflow
 * and spare slots. A link to a slot is 1 + its index there, or 0 for none.
 *
 * Each collector's counter begins with this struct.
 */
struct counter_slot {
	uint64_t tag; /* 0 while the slot is free */
	uint64_t address;
	uint32_t next_used;	 /* a link */
	uint32_t next_in_bucket; /* likewise */
};

#define COUNTER_BUCKETS 2048
#define LONGEST_BUCKET 16

/* Finds the pooled slots of one table. */
struct counter_index {
	uint32_t slot_count;
	uint32_t buckets[COUNTER_BUCKETS]; /* links */
} CACHE_ALIGNED;

/* Numbers the tables of all CPUs. */
static inline uint32_t table_number(uint32_t cpu, uint32_t table)
{
	return cpu * 2 + table;
}

/* The index of the first overflow slot of the table with that number. Its spare slots follow. */
SHARED_INLINE uint32_t first_own_slot(const volatile struct counter_layout *layout, uint32_t number)
{
	return 2 * layout->pool_slots + number * (layout->overflow_slots + layout->spare_slots);
}

#define TAG_USED (UINT64_C(1) << 63)
#define TAG_OVERFLOW (UINT64_C(1) << 62)
#define TAG_ANY_THREAD (UINT64_C(1) << 61) /* in a spare slot */

/*
 * A tag packs a kind, 16 bits of detail and a number. For a lock or futex the last two are the
 * waiter's process and thread. For kwork they are the CPU and the interrupt's number.
 */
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
 * A wait that has begun and not ended is open. It is kept in one word, the open word: its start
 * time above five flag bits. The hook that ends the wait exchanges the word, and whoever reports
 * the wait as open sets OPEN_REPORTED with a compare-and-swap. So both agree on who accounts for
 * it, with no lock.
 */
#define OPEN_SHIFT 5
#define OPEN_STATE 0x3		 /* each collector gives these bits its own meaning */
#define OPEN_REPORTED 0x4	 /* user space holds the wait as an interval, and needs its end */
#define OPEN_STACK_SENT 0x8	 /* user space has its stack */
#define OPEN_BEFORE_TRACING 0x10 /* it began before pxtop did */
#define OPEN_FLAGS (OPEN_REPORTED | OPEN_STACK_SENT | OPEN_BEFORE_TRACING)

static inline uint64_t open_word(uint64_t start_ns, uint64_t flags)
{
	return start_ns << OPEN_SHIFT | flags;
}

static inline uint64_t open_start_ns(uint64_t word)
{
	return word >> OPEN_SHIFT;
}
