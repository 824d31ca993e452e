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
	struct counter_layout layout;
	uint8_t *slots;
	size_t slot_size;
	struct counter_index *indexes;
};

static inline struct cpu_common *counter_tables_cpu(const struct counter_tables *tables,
						    uint32_t cpu)
{
	return (void *)(tables->cpus + cpu * tables->cpu_size);
}

/* What a collector asks of its tables, in slots. */
struct counter_needs {
	uint32_t most_per_cpu;	  /* however large the pool is */
	uint32_t average_per_cpu; /* that all online CPUs can have at once */
	uint32_t least_pool;	  /* however few are online, if the possible CPUs could use it */
	uint32_t overflow_slots, spare_slots;
};

struct counter_layout counter_layout_for(const struct counter_needs *needs, uint32_t possible_cpus,
					 uint32_t online_cpus);

/* The length of the array of slots. */
static inline uint32_t counter_slot_count(struct counter_layout layout, uint32_t possible_cpus)
{
	return first_own_slot(&layout, table_number(possible_cpus, 0));
}

typedef void slot_visitor(void *context, const struct counter_slot *slot, uint32_t cpu);

/*
 * Moves the programs to each CPU's other table, then visits and clears the used slots of the one
 * that they left. A CPU that a hypervisor has stopped in the middle of an update is left for the
 * next swap. With FLUSH_FINAL its table is read as it stands, so a visitor may see one event half
 * counted, or a slot with a count of 0.
 */
void counter_tables_swap(const struct counter_tables *tables, enum flush_mode mode,
			 slot_visitor *visit, void *context);
