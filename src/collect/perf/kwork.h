/*
 * The kwork decoder pairs the tracepoints of interrupts, softirqs and work items, as kwork.bpf.c
 * does. This is what its two files share. kwork.c has the interrupts, each of which ends on the CPU
 * where it began. kwork_items.c has the work items, which can sleep, migrate and outlast a tick.
 */
#pragma once

#include "collect/perf/decoder.h"
#include "collect/perf/kwork_events.h"
#include "collect/perf/observer.h"
#include "entries/kwork.h"

/* The fields of the workqueue tracepoints, in the order of their tracepoint_use. */
enum work_field {
	WORK_ITEM,
	WORK_WORKER,
	WORK_FUNCTION,
};

/* A handler that has been entered: its times, and the key that they will be counted under. */
struct activity {
	struct run run;
	struct key key;
};

struct cpu_state {
	uint64_t nested_ns; /* the self time of all interrupts that have ended */
	struct activity irq, outer_irq, vector, softirq, softirq_work;
	uint64_t raised_ns[SOFTIRQ_LIMIT];
	uint32_t softirq_task; /* the preempted task that is inside `softirq` (PREEMPT_RT) */
};

/* A work item in progress, by the thread that runs it. */
struct work {
	struct activity activity;
	uint32_t running_cpu;
	bool is_reported;
	uint64_t reported_self_ns;
};

struct kwork_decoder {
	struct decoder decoder;
	const struct run_observer *observer;
	struct cpu_state *cpus[CPU_LIMIT];
	struct map works;  /* from the tid of a worker */
	struct map queued; /* from an item to when it was queued */
	const char *softirq_names[SOFTIRQ_LIMIT];
	bool sees_switches;
	bool may_have_slept;
	bool has_seen_chains;
};

static inline struct cpu_state *cpu_at(struct kwork_decoder *kwork, uint32_t cpu)
{
	if (!kwork->cpus[cpu])
		kwork->cpus[cpu] = must_zalloc(sizeof(struct cpu_state));
	return kwork->cpus[cpu];
}

static inline void drop_stack(struct activity *activity)
{
	stack_release(activity->key.stack);
	activity->key.stack = NULL;
}

static inline const char *intern(struct kwork_decoder *kwork, const char *name)
{
	return name_intern(&kwork->decoder.trace->ctx->names, name);
}

static inline void name_activity(struct activity *activity, enum kwork_class class, uint32_t number,
				 const char *name)
{
	activity->key.kind = class;
	kwork_key_set(&activity->key, (struct kwork_key){ .number = number });
	activity->key.name = name;
}

static inline struct work *work_of(const struct kwork_decoder *kwork, uint32_t worker)
{
	return kwork->works.count ? map_find(&kwork->works, &worker, sizeof(worker)) : NULL;
}

/* `identity` is what its exit must match. `raised_ns` is 0 if that is unknown. */
void kwork_enter(struct kwork_decoder *kwork, struct activity *activity,
		 const struct perf_record *record, uint64_t identity, uint64_t raised_ns);
/* Fills in the wait, or returns false if this exit has no entry. */
bool kwork_leave(struct kwork_decoder *kwork, struct activity *activity,
		 const struct perf_record *record, uint64_t identity, struct wait *wait);
/* kwork_leave() for what runs on top of a task, which is then counted at once. */
void kwork_end_interrupt(struct kwork_decoder *kwork, struct activity *activity,
			 const struct perf_record *record, uint64_t identity, bool handled);

sample_handler kwork_item_queued, kwork_item_start, kwork_item_end;
/* Reports the items that are still in progress. */
void kwork_items_flush(struct decoder *decoder, uint64_t end_ns);
/* Forgets every item, queued or in progress. */
void kwork_items_forget(struct kwork_decoder *kwork);
