/* The kwork collector's counters and records. */
#pragma once

#include "collector.h"
#include "duration_buckets.h"
#include "kwork_run.h"

enum kwork_class {
	KWORK_IRQ,
	KWORK_VECTOR,
	KWORK_SOFTIRQ,
	KWORK_WORKQUEUE,
	KWORK_CLASSES,
};

/* x86's irq_vectors tracepoints. A kernel has those that its configuration needs. */
#define KWORK_VECTORS(X)                                                                           \
	X(local_timer)                                                                             \
	X(reschedule)                                                                              \
	X(call_function)                                                                           \
	X(call_function_single)                                                                    \
	X(irq_work)                                                                                \
	X(x86_platform_ipi)                                                                        \
	X(thermal_apic)                                                                            \
	X(threshold_apic)                                                                          \
	X(deferred_error_apic)                                                                     \
	X(error_apic)                                                                              \
	X(spurious_apic)

#define VECTOR_ENUMERATOR(name) VECTOR_##name,
enum kwork_vector {
	KWORK_VECTORS(VECTOR_ENUMERATOR) VECTOR_COUNT
};

_Static_assert(VECTOR_COUNT == VECTOR_GROUPS, "each vector has a group of hooks");

#define SOFTIRQ_LIMIT 16
#define IRQ_NAME_SIZE 48
#define KWORK_BUCKETS 224 /* the last one starts at 16 s */

/*
 * The runs of one handler or work function. The slot's tag holds the class, the CPU on which the
 * run began, and the irq, vector or softirq number. Its address is the irqaction, the enum
 * kwork_vector or the work function.
 */
struct kwork_counter {
	struct counter_slot slot;
	uint64_t count;
	uint64_t total_ns;
	uint64_t self_ns;
	uint64_t max_ns;
	uint64_t max_start_ns;
	uint64_t handled;
	uint64_t delay_count;
	uint64_t delay_total_ns;
	uint64_t delay_max_ns;
	uint64_t delay_max_start_ns;
	char irq_name[IRQ_NAME_SIZE];
	uint32_t buckets[KWORK_BUCKETS];
} CACHE_ALIGNED;

/* A direct event. */
struct kwork_record {
	uint64_t tag;
	uint64_t address;
	uint64_t start_ns;
	uint64_t end_ns;
	char irq_name[IRQ_NAME_SIZE];
};

struct kwork_cpu {
	struct cpu_common common;
	/*
	 * The self time of all ended interrupts. The two are kept apart because a hard interrupt
	 * may land in the middle of an update to soft_ns.
	 */
	uint64_t hard_ns;
	uint64_t soft_ns;
	uint64_t softirq_task; /* the preempted task that is inside `softirq` (PREEMPT_RT) */
	uint64_t vector_name;
	uint64_t softirq_work_function;
	uint64_t steal_clock; /* its address, or 0 if there is none */
	bool has_looked_for_steal_clock;
	struct run softirq, vector, irq;
	struct run outer_irq;	 /* the handler that has called `irq` */
	struct run softirq_work; /* an item of a BH workqueue */
	uint64_t raised_ns[SOFTIRQ_LIMIT];
} CACHE_ALIGNED;

#define WORK_ENDED 0x1 /* in `open`: user space has yet to collect the end, and free the slot */
#define WORKER_DONE UINT32_MAX /* in `worker`: keeps such a slot taken, but matches no thread */

/* A work item in progress. It follows its thread, since it may sleep and change CPU. */
struct work_slot {
	uint32_t worker; /* a tid; 0 while the slot is free */
	uint16_t cpu;	 /* on which it began */
	uint16_t running_cpu;
	uint64_t open;
	uint64_t function;
	uint64_t end_ns;
	struct run run;
	uint64_t running_ns; /* of the worker as the item began, like the next */
	uint32_t switches;
} CACHE_ALIGNED;

#define WORK_SLOTS 2048

struct queued_work {
	uint64_t work;
	uint64_t queued_ns;
};

#define QUEUED_SLOTS 16384
