/*
 * The scheduler collector: reads bpf/scheduler.bpf.c. Its aggregator is the offcpu view's, and it
 * passes futex waits on to the lock view's through futexes.h. Waits arrive by three routes:
 *
 *   the ring            has each wait that was sampled, was reported open or is a direct event,
 *                       for both views
 *   the task iterator   has a task's counters for offcpu, and its open wait for both views. An
 *                       exiting task sends the same record through the ring
 *   the counter tables  have the lock view's counts, by futex and thread
 *
 * The ring also has the timer's samples, which go to the cpu view through run_sampler.h, the
 * objects of waits, which go to surroundings.h, and task samples, which go to sampled_tasks.h.
 *
 * This header is private to the collector's three files.
 */
#pragma once

#include "collect/bpf/collector.h"
#include "collect/bpf/futexes.h"
#include "collect/bpf/sweeps.h"
#include "collect/bpf/task_table.h"
#include "collect/runtimes/gil.h"
#include "collect/runtimes/turns.h"
#include "collect/samples/sampled_tasks.h"

struct scheduler_collector {
	struct collector collector;
	struct scheduler_bpf *skeleton;
	struct bpf_link *iterator;
	struct iterator_control *limits; /* in the skeleton, like the next */
	struct sched_control *control;
	struct task_table tasks;
	struct sweeps sweeps;
	struct sampled_tasks sampled;
	struct futexes futexes;
	struct gil_holders gil_holders;
	struct loop_turns turns;
	uint64_t futex_direct_dropped;		     /* over all CPUs, at the last tick */
	struct wait_counter unflushed[WAIT_CLASSES]; /* over all CPUs, at the last tick */
	enum flush_mode mode;			     /* of the iterator's current run */
	bool has_last_counts; /* the counters of later task records are ignored */
	bool sees_steal;
	uint32_t thread_count;	 /* that the iterator's current run has found in the target */
	int64_t reserve;	 /* stacks left for older open waits */
	int64_t reserve_granted; /* to the current read */
};

/* scheduler_records.c */

void scheduler_read_record(struct collector *collector, const void *record, size_t size);
/* `seen_ns` is when the task's wait, if it has one, was seen open. */
void scheduler_read_task(struct scheduler_collector *scheduler, const struct task_record *record,
			 uint64_t seen_ns);

/* scheduler_tasks.c */

/* Opens a wait for each blocked task. With no stacks this is quick, so few wake up unnoticed. */
void scheduler_walk_at_start(struct scheduler_collector *scheduler);
/* Reads each task's counters and open wait, from the hooks or by a sweep. */
void scheduler_walk_at_tick(struct scheduler_collector *scheduler, enum flush_mode mode);
