/* Turns the kwork programs' counters, records and work slots into an aggregator's inputs. */
#pragma once

#include "base/names.h"
#include "bpf/kwork.h"
#include "collect/bpf/counter_tables.h"
#include "symbols/kernel/kernel_symbols.h"
#include "table/aggregator.h"

struct kwork_reader {
	struct aggregator *aggregator;
	struct name_pool *names;
	struct kernel_symbols *kernel_symbols;
	const struct counter_tables *tables;
	struct work_slot *works;
	bool misses_switches;		       /* for some of this tick */
	uint64_t reported_self_ns[WORK_SLOTS]; /* of items that are open */
};

void kwork_softirq_name(uint32_t number, struct buffer *out);
/* The name of the irq_vectors tracepoints, less "_entry" and "_exit". */
const char *kwork_vector_name(enum kwork_vector vector);

void kwork_read_record(struct kwork_reader *reader, const struct kwork_record *record);
/* Reads the counter tables and the work items that are in progress. */
void kwork_read_counters(struct kwork_reader *reader, enum flush_mode mode, uint64_t now);
/* Drops the runs whose entries a group has seen, once it is detached and cannot see their exits. */
void kwork_forget_runs(struct kwork_reader *reader, enum hook_group group);
