/* Reads the double-buffered per-CPU counter tables that bpf/collector.h describes. */
#pragma once

#include <stddef.h>

#include "bpf/collector.h"
#include "collect/source.h"

/* A collector's per-CPU state and counter tables. The memory is the BPF maps', and is borrowed. */
struct counter_tables {
	struct control *control;
	uint32_t cpu_count;
	uint8_t *cpus;
	size_t cpu_size;
	uint8_t *slots;
	size_t slot_size;
	uint32_t slots_per_table; /* hashed, overflow and spare */
};

static inline struct cpu_common *counter_tables_cpu(const struct counter_tables *tables,
						    uint32_t cpu)
{
	return (void *)(tables->cpus + cpu * tables->cpu_size);
}

/*
 * The hashed slots of one table: a power of two, and an even share of `total` for each CPU, but
 * between `least` and `most`.
 */
uint32_t hashed_slots_for(uint32_t cpu_count, uint32_t total, uint32_t least, uint32_t most);

typedef void slot_visitor(void *context, const struct counter_slot *slot, uint32_t cpu);

/*
 * Moves the programs to each CPU's other table, then visits and clears the used slots of the one
 * that they left. A CPU that a hypervisor has stopped in the middle of an update is left for the
 * next swap. With FLUSH_FINAL its table is read as it stands, so a visitor may see one event half
 * counted, or a slot with a count of 0.
 */
void counter_tables_swap(const struct counter_tables *tables, enum flush_mode mode,
			 slot_visitor *visit, void *context);
