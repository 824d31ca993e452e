/*
 * The user-space side of the BPF programs in bpf/. A collector is a live source of one view's
 * events: it loads a BPF object, and feeds an aggregator from the object's ring buffer, its
 * counters and its task iterator. collector.c does what all three collectors do alike, and calls a
 * collector_type for the rest:
 *
 *   kwork.c      interrupts and work items, read by kwork_counters.c
 *   lock.c       waits for kernel locks
 *   scheduler.c  time off and on the CPU. scheduler_load.c loads it, task_table.c finds the
 *                change in each task's counters, futexes.c passes futex waits to the lock
 *                view, and futex_classifier.c tells the programs which futexes are locks
 *
 * They share programs.c and core_types.c for libbpf, counter_tables.c for the per-CPU counters,
 * wait_records.c and culprits.c for single waits, and target_marker.c, which marks the tasks to
 * trace. features.c, kernel_bugs.c, per_cpu.c, paging.c and spinlocks.c find out about the running
 * kernel.
 *
 * Between ticks a collector only drains its ring. At a tick it fixes the end of the aggregator's
 * tick, calls flush(), drains the ring and calls finish(). The tick is closed later, once every
 * collector has had its turn, because the scheduler collector also feeds the lock view's
 * aggregator.
 */
#pragma once

#include "bpf/budget.h"
#include "collect/bpf/counter_tables.h"
#include "collect/context.h"
#include "collect/source.h"

struct collector;

struct collector_type {
	size_t size;			/* of the struct that begins with struct collector */
	const char *const *tracepoints; /* that the kernel must have; ends with NULL */
	/* Opens the skeleton, calls collector_load(), and attaches whatever that does not. */
	bool (*load)(struct collector *collector, struct error *error);
	/* Runs just after counting has begun. May be NULL. */
	void (*begin)(struct collector *collector);
	/* Reads one record from the ring. The record is valid only during the call. */
	void (*read_record)(struct collector *collector, const void *record, size_t size);
	/* Reads the counters and the open waits. */
	void (*flush)(struct collector *collector, enum flush_mode mode);
	/* Runs when all of a tick's records have been read. May be NULL. */
	void (*finish)(struct collector *collector);
	/* The hooks that count an entry of its aggregator. NULL if its entries are never scaled. */
	enum hook_group (*group_of)(const struct key *key);
	/* As in struct hook_owner. */
	void (*forget)(void *collector, enum hook_group group);
	/* Must cope with a load that failed part of the way. */
	void (*unload)(struct collector *collector);
};

struct collector {
	struct source source;
	const struct collector_type *type;
	struct context *ctx;
	struct aggregator *aggregator;
	struct programs programs;
	struct counter_tables tables;
	struct ring_buffer *ring;
	size_t ring_bytes;
	size_t bytes_left; /* that the drain in progress may still read */

	uint64_t target_marker_failures; /* those that user_space_lost already holds */
	uint64_t user_space_lost;	 /* what user space could not keep */
	struct losses reported;		 /* the totals that the aggregator has been given */
};

static inline struct hooks *collector_hooks(const struct collector *collector)
{
	return &collector->ctx->governor.bursts.hooks;
}

extern const struct collector_type kwork_collector, lock_collector, scheduler_collector;

/* By enum lock_name. */
extern const char *const inner_lock_names[];

/*
 * Loads and attaches a collector, which the caller ends with source_destroy(). The context and the
 * aggregator must outlive it. Returns NULL on failure, and if a resource limit was the cause, errno
 * tells which.
 */
struct source *collector_create(const struct collector_type *type, struct context *ctx,
				struct aggregator *aggregator, struct error *error);
/* Reads all that the ring held when the call began, and at most one ringful. */
void collector_drain_all(struct collector *collector);

/* The parts of an open skeleton that every collector has. */
struct collector_parts {
	struct bpf_object_skeleton *skeleton;
	struct settings *settings;
	struct bpf_map *ring, *cpus;
	uint32_t ring_bytes;
	struct bpf_map *tables, *indexes; /* `tables` is NULL if it has none */
	struct counter_needs counters;
};

#define SPARE_SLOTS 64

#define COLLECTOR_PARTS(opened, cpu_map)                                                           \
	.skeleton = (opened)->skeleton, .settings = &(opened)->rodata->settings,                   \
	.ring = (opened)->maps.ring, .cpus = (opened)->maps.cpu_map,                               \
	.indexes = (opened)->maps.counter_indexes

/*
 * Sizes and loads the object, maps its arrays and attaches its tp_btf programs. After a failure,
 * what it has made is freed with the collector.
 */
bool collector_load(struct collector *collector, const struct collector_parts *parts,
		    struct error *error);
