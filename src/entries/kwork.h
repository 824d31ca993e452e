/*
 * The entries of the kwork view: one for each handler and CPU. The kind of an entry is its enum
 * kwork_class.
 */
#pragma once

#include "table/entry.h"

struct kwork_key {
	uint32_t number; /* of the irq, vector or softirq */
};

struct kwork_stats {
	uint64_t self_ns;  /* the total, less nested interrupts and sleep */
	bool lacks_self;   /* that of some runs is unknown, and is left out */
	uint64_t handled;  /* calls in which an irq handler found that its device had interrupted */
	uint64_t observed; /* live, the runs that hooks saw, before any scaling */
	/* A delay runs from being raised or queued to running. */
	uint64_t delay_count;
	uint64_t delay_total_ns;
	uint64_t delay_max_ns;
	uint64_t delay_max_start_ns;
};

extern const struct entry_type kwork_entries;

struct kwork_key kwork_key_of(const struct key *key);
void kwork_key_set(struct key *key, struct kwork_key own);

/* All zeroes if there are none. */
const struct kwork_stats *kwork_stats_of(const struct stats *stats);
struct kwork_stats *kwork_stats_obtain(struct stats *stats);
void kwork_stats_add_delay(struct kwork_stats *stats, uint64_t start_ns, uint64_t delay_ns);
