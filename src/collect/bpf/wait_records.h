/* Reads the wait records of the lock and scheduler collectors. */
#pragma once

#include "bpf/runtime.h"
#include "bpf/wait_record.h"
#include "collect/bpf/collector.h"

/* Past this much unfinished work, stacks are dropped and counted as lost. */
#define RESOLVER_BACKLOG_LIMIT ((size_t)32 << 20)

/* Counts as lost the tasks that could not be marked as targets since the last call. */
void count_marking_failures(struct collector *collector);

struct key key_of_task(struct context *ctx, const struct task_identity *task);
/* The key of the waits in a counter slot. `task` is the first that it counted. */
struct key key_of_slot(struct context *ctx, const struct counter_slot *slot,
		       const struct task_identity *task);

/*
 * Reads a record that begins with a struct wait_record, and is 8-byte aligned. The caller owns the
 * wait's stack, and fills in its lock and culprit. Returns false if the record is too short.
 */
bool read_wait_record(struct collector *collector, const void *record, size_t size,
		      struct wait *wait);
/* What such a record has for a runtime, or NULL. */
const struct runtime_sample *runtime_sample_in(const void *record, size_t size);
/* Gives a wait to the aggregator's input for that kind of record. */
void feed_wait(struct aggregator *aggregator, enum record_kind kind, const struct wait *wait);

static inline size_t kernel_sample_bytes(const struct wait_record *wait)
{
	return sizeof(*wait) + wait->kernel_frames * sizeof(uint64_t);
}
