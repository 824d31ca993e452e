/* Reads the counter banks that bpf/collector.h describes. */
#pragma once

#include <stddef.h>

#include "bpf/collector.h"
#include "collect/source.h"

/* A collector's mapped per-CPU state and banks. */
struct banks {
	struct control *control;
	uint32_t cpu_count;
	uint8_t *cpus;
	size_t cpu_size;
	uint8_t *slots;
	size_t slot_size;
	uint32_t bank_size; /* in slots, with the overflow ones */
};

static inline struct cpu_common *banks_cpu(const struct banks *banks, uint32_t cpu)
{
	return (void *)(banks->cpus + cpu * banks->cpu_size);
}

/* A power of two: an even share of `total` for each CPU, within the bounds. */
uint32_t bank_slots_for(uint32_t cpu_count, uint32_t total, uint32_t least, uint32_t most);

typedef void bank_visitor(void *context, const struct bank_slot *slot, uint32_t cpu);

/*
 * Moves the programs to the other bank, then visits and clears each used slot of this one. A CPU
 * that a hypervisor has stopped in a write is left for the next swap. The final one reads its
 * bank as it stands, so a visitor may see one event half counted, or a slot with a count of 0.
 */
void banks_swap(const struct banks *banks, enum flush_mode mode, bank_visitor *visit,
		void *context);
