/* The slot that each task of the target carries, and what decides who gets one. */
#pragma once

#include "blame.h"
#include "budget.h"
#include "lock_pairing.h"
#include "scheduler.h"

struct run_time {
	uint64_t on_cpu, interrupted; /* stopwatches: see run_time.bpf.h */
	uint64_t stolen_ns;	      /* from the runs that have ended */
	uint64_t steal_at_start;      /* its CPU's steal clock as the last run began, or 0 */
	uint64_t uncounted_at_start;
	uint32_t cpu;
};

/* The mapping that held a task's last futex that may be shared. */
struct futex_mapping {
	uint64_t start, end, offset;
	uint64_t inode; /* its i_sequence, or 0 if the mapping is private */
	uint64_t until_ns;
};

/* A task's I/O accounting when it last waited for I/O: see io_uring.bpf.h. */
struct disk_requests {
	uint32_t read_bytes, write_bytes, pages_dirtied;
	bool are_new;
};

struct task_slot {
	/* The scheduler collector's. */
	uint64_t open;
	uint64_t sites;
	uint64_t mean_wait_ns;
	uint16_t kind; /* a hash of its sites and its name */
	uint8_t sited_waits;
	bool blocks_in_locks; /* it has, while it held one, and had no stack to show where */
	struct run_time run;
	struct futex_wait futex;

	/* Its waker writes these, before the task can run. */
	uint64_t woken_ns;
	struct ticket ticket;
	struct culprit_record waker;

	/* What most switches touch ends at the first of the counters. */
	struct past_wait past[PAST_WAITS];
	struct wait_counter counters[WAIT_CLASSES];
	struct blame blame;

	bool has_owned; /* a lock that another task waited for */
	bool dead;

	bool inherited; /* what it forks is a target too */
	uint32_t pid;
	uint32_t tid;
	uint32_t namespace, own_tid;
	uint64_t born_ns;

	/* The lock collector's. */
	struct lock_waits locks;
	uint64_t holder; /* the task that held the lock when the wait began */

	struct futex_mapping mapping;
	struct disk_requests disk;

	struct wait_sums listed[WAIT_CLASSES]; /* the counters as user space last saw them */
};

enum enrolment_rule {
	ENROL_ALL,
	ENROL_LISTED,
	ENROL_COMMAND, /* the process that pxtop forks */
};

/* A key of the list. */
struct listed_task {
	uint32_t number;
	uint32_t is_thread;
};

/* Listed by the enrolling iterator, for every thread in the target. */
struct enrolled_record {
	uint32_t pid;
	uint32_t tid;
};
