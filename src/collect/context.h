/*
 * This directory gets events from the kernel, and feeds them to aggregators. Each view has a source
 * (source.h), which is one of three kinds:
 *
 *   bpf/     a collector, which reads the counters, ring and task iterator of a BPF object
 *   perf/    a decoder of perf records, which come from mmap pages or from a file
 *   memory/  one of the two engines that find contended cache lines
 *
 * governor/ keeps their cost within a budget, and samples/ stands in for the hooks that it
 * detaches. surroundings/ measures what may explain the waits, such as limits and the processes
 * outside the target. runtimes/ adds what only a language's runtime knows. tasks/ says which tasks
 * are the target. The context is what the sources of one data set share: the target, the options,
 * the interned names and stacks, and the resolver that names stacks.
 */
#pragma once

#include "base/names.h"
#include "base/text.h"
#include "collect/bpf/culprits.h"
#include "collect/bpf/features.h"
#include "collect/bpf/futex_classifier.h"
#include "collect/bpf/run_sampler.h"
#include "collect/bpf/target_marker.h"
#include "collect/governor/governor.h"
#include "collect/options.h"
#include "collect/perf/sideband.h"
#include "collect/runtimes/reports.h"
#include "collect/surroundings/surroundings.h"
#include "collect/tasks/cgroups.h"
#include "collect/tasks/proc_tasks.h"

struct context {
	struct target target; /* its lists are borrowed, like those of the options */
	struct capture_options options;
	uint32_t cpu_count;	  /* one more than the highest possible CPU */
	struct features features; /* what the kernel offers to BPF programs */
	shared_maps shared_maps;  /* the BPF maps that several objects use */
	struct governor governor;
	struct name_pool names;
	struct cgroups cgroups;
	struct stack_table stacks;
	struct wait_object_table objects;
	struct kernel_symbols *kernel_symbols;
	struct debug_sources debug_sources;
	struct resolver *resolver;
	struct target_marker *target_marker; /* NULL until a collector needs it */
	struct sideband *sideband;	     /* likewise, and if perf events are refused */

	/*
	 * The rest, up to the warnings, links the three BPF collectors. The scheduler collector
	 * sees every wait, so it also serves the lock view, and it relies on kwork's programs to
	 * know interrupts.
	 */

	/*
	 * The stacks of wakers and owners. They come in records of their own through the
	 * scheduler's ring, and the records of scheduler and lock waits refer to them by id.
	 */
	struct recent_stacks recent_stacks;
	/*
	 * Futex waits whose stacks, once named, tell the scheduler's programs what their call site
	 * waits for.
	 */
	struct futex_classifier futex_classifier;
	/*
	 * The lock view's aggregator, to which the scheduler collector adds futex waits, or NULL.
	 * The threshold is that view's, for those waits.
	 */
	struct aggregator *locks;
	uint64_t lock_threshold_ns;
	struct runtime_reports runtime_reports;
	/* The scheduler collector owns it. NULL if there is none. */
	struct surroundings *surroundings;
	/* False while the scheduler collector runs only for the lock view's futexes. */
	bool times_all_waits;
	/* The scheduler collector lends the cpu view's source its program, and then feeds it. */
	struct run_program run_program;
	struct run_sampler *run_sampler; /* NULL until it has begun */
	bool has_deep_stacks; /* of a runtime's frames, which cuts the budget by DEEP_STACK_SHIFT */
	uint64_t stacks_of_waits; /* so far, with those of their wakers: it shares their budget */
	/* True while that source runs only to tell the lock view where owners run. */
	bool samples_only_owners;
	/*
	 * The kwork collector runs. Without it, an interrupt that wakes a task would pass for the
	 * task that it landed on, so wakers are left out.
	 */
	bool sees_interrupts;
	/*
	 * kwork must see context switches. It has a sched_switch program of its own, `work_switch`,
	 * until the scheduler collector is loaded. That one then does the job for both: it detaches
	 * `work_switch`, and sets `sees_switches`.
	 */
	bool sees_switches;

	word_list warnings; /* what works less well than it could, with the remedy */
};

/* The machine of a recording. */
struct recorded_machine {
	const struct recorded_kernel *kernel;
	uint64_t written_ns; /* by the wall clock */
	bool has_other_vdso;
};

/*
 * What the arguments point to must outlive it. `recorded` is NULL for this machine, live. Returns
 * NULL on failure.
 */
struct context *context_create(const struct target *target, const struct capture_options *options,
			       const struct symbol_options *symbols,
			       const struct recorded_machine *recorded, struct error *error);
/* Every stack must have been released. Returns false if a stuck thread still uses its arguments. */
bool context_destroy(struct context *ctx);

/* Has BPF programs mark the target's tasks in the kernel, unless they do already. */
bool context_mark_targets(struct context *ctx, struct error *error);
/* Starts following the address spaces of these tasks, or if NULL, of the marked ones. */
void context_follow_processes(struct context *ctx, const proc_task_list *tasks);
/* Adds a process and its descendants to the target. Returns false if none was new to it. */
bool context_add_to_target(struct context *ctx, uint32_t pid);
void context_stop_following(struct context *ctx);
/* Sends the resolver the stacks added so far, behind the mappings that they need. */
void context_submit(struct context *ctx);
/* Reads the changes to mappings first, so that the timer's samples can reuse earlier stacks. */
void context_prepare_drain(struct context *ctx);
/* Takes the stacks that the resolver has named. */
void context_collect_stacks(struct context *ctx);
/* Follows CPUs that have come online, or without perf events has the mappings read again. */
void context_begin_tick(struct context *ctx);
/* Every stack from before the watermark must have been added. */
void context_end_tick(struct context *ctx, uint64_t watermark_ns);
/* Adds a warning, unless it is there already. */
void context_warn(struct context *ctx, const char *format, ...) PRINTF_LIKE(2);
/* Adds a warning for each file system or process that has newly been found not to answer. */
void context_warn_of_stalls(struct context *ctx);
