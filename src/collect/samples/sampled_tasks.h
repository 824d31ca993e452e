/*
 * This directory accounts for threads while the hooks run only in bursts. It turns task samples
 * (bpf/task_sample.h) into what the hooks would have given the offcpu, lock and cpu views:
 *
 *   ledger.h    keeps a thread's exact totals, and follows the wait that a sweep found it in
 *   shares.h    divides the time of the waits that were not followed among those that were seen
 *   examples.h  lends those a stack, a waker or an owner, from other waits at the same place
 *
 * The waits that a burst sends add no time. They only serve as examples.
 */
#pragma once

#include "collect/bpf/futexes.h"
#include "collect/samples/examples.h"
#include "collect/samples/ledger.h"

/* At the tick that begins or ends the bursts, threads change hands one by one. */
enum sampling_stage {
	SAMPLING_NO_THREADS,
	SAMPLING_SOME_THREADS,
	SAMPLING_ALL_THREADS,
};

/* Set the first four members, and zero the rest. */
struct sampled_tasks {
	struct context *ctx;
	struct aggregator *aggregator; /* offcpu's */
	struct futexes *futexes;
	const struct control *control; /* the scheduler collector's, for its threshold */

	enum sampling_stage stage;
	uint64_t since_ns;   /* a thread that is born after this is accounted for from its birth */
	uint32_t seen_count; /* the threads that were sampled at this tick */
	struct map threads;  /* by their first tid */
	struct map cpus;
	struct wait_examples examples;
};

/* Whether task samples account for the thread, so that what the hooks say of it adds no time. */
bool sampled_tasks_cover(const struct sampled_tasks *tasks, uint32_t tid);
void sampled_tasks_add(struct sampled_tasks *tasks, const struct task_sample *sample);
/*
 * Takes a wait of a thread that they cover: one that ended in a burst, or one whose stack a sweep
 * took. `wait` has the waker as its culprit.
 */
void sampled_tasks_see_wait(struct sampled_tasks *tasks, const struct wait_record *record,
			    const struct wait *wait, const struct culprit *owner);
/* The time that such a stack stands for, if its wait is young; or else 0. */
uint64_t sampled_tasks_weight_ns(const struct sampled_tasks *tasks,
				 const struct wait_record *record);
/* Gives the views each thread's time in the tick. All of its samples must have been added.
 * `is_varied` is as in examples_end_tick(). */
void sampled_tasks_end_tick(struct sampled_tasks *tasks, bool is_varied[SITE_SLOTS]);
void sampled_tasks_clear(struct sampled_tasks *tasks);
