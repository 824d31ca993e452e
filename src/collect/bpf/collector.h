/* A live source of one view's events: a BPF object, its ring, and the aggregator that it feeds. */
#pragma once

#include "bpf/budget.h"
#include "collect/bpf/banks.h"
#include "collect/context.h"
#include "collect/source.h"

struct collector;

struct collector_type {
	size_t size; /* of the struct that begins with struct collector */
	const char *const *tracepoints;
	/* Opens the skeleton, calls collector_load(), and attaches whatever that does not. */
	bool (*load)(struct collector *collector, struct error *error);
	/* Runs just after counting has begun. May be NULL. */
	void (*begin)(struct collector *collector);
	void (*read_record)(struct collector *collector, const void *record, size_t size);
	/* Reads the counters and the open waits. */
	void (*flush)(struct collector *collector, enum flush_mode mode);
	/* Runs when all of a tick's records have been read. May be NULL. */
	void (*finish)(struct collector *collector);
	/* Must cope with a load that failed part of the way. */
	void (*unload)(struct collector *collector);
};

struct collector {
	struct source source;
	const struct collector_type *type;
	struct context *ctx;
	struct aggregator *aggregator;
	struct programs programs;
	struct banks banks;
	struct ring_buffer *ring;
	size_t ring_bytes;
	size_t bytes_left; /* to the drain that is going on */

	uint64_t target_marker_failures; /* those that own_lost already holds */
	uint64_t own_lost;		 /* what user space could not keep */
	struct losses reported;
};

extern const struct collector_type kwork_collector, lock_collector, scheduler_collector;

/* By enum lock_name. */
extern const char *const inner_lock_names[];

/* Loads and attaches. If a limit is in the way, errno tells which. */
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
	struct bpf_map *banks; /* NULL if it has none */
	uint32_t bank_slots, bank_kinds, spare_slots;
};

#define SPARE_SLOTS 64

#define COLLECTOR_PARTS(opened, cpu_map)                                                           \
	.skeleton = (opened)->skeleton, .settings = &(opened)->rodata->settings,                   \
	.ring = (opened)->maps.ring, .cpus = (opened)->maps.cpu_map

/* Sizes and loads the object, maps its arrays and attaches its tp_btf programs. */
bool collector_load(struct collector *collector, const struct collector_parts *parts,
		    struct error *error);
