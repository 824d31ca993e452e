/* The lock collector's counters. */
#pragma once

#include "lock_pairing.h"
#include "wait_record.h"

/*
 * One thread's waits for one lock. The slot's tag holds the lock's type and the thread, and its
 * address is the lock's.
 */
struct lock_counter {
	struct counter_slot slot;
	struct wait_counter waits;
	uint64_t min_ns;
	uint64_t token_bucket_ns; /* for the stacks of these waits */
	struct lock_label label;
	struct task_identity task;
} CACHE_ALIGNED;

struct lock_cpu {
	struct cpu_common common;
	struct lock_waits spinning;
	struct kernel_sample sample; /* scratch space */
} CACHE_ALIGNED;
