/* The task storage that each target carries, and the rules that decide which tasks are targets. */
#pragma once

#include "budget.h"
#include "lock_owner.h"
#include "lock_pairing.h"
#include "scheduler.h"
#include "wait_object.h"

/* A task's time on the CPU, and the parts of it that interrupts and a hypervisor took. */
struct run_time {
	uint64_t on_cpu, interrupted; /* stopwatches: see run_time.bpf.h */
	uint64_t stolen_ns;	      /* from the runs that have ended */
	uint64_t steal_at_start;      /* its CPU's steal clock as the last run began, or 0 */
	uint64_t uncounted_at_start;  /* uncounted_clock() at that moment */
	uint32_t cpu;
};

/* Caches the mapping that held the last futex that a task waited on without FUTEX_PRIVATE_FLAG. */
struct futex_mapping {
	uint64_t start, end, offset;
	uint64_t inode;	   /* its i_sequence, or 0 if the mapping is private */
	uint64_t until_ns; /* when this entry expires */
};

/* A task's I/O accounting when it last waited for I/O: see io_uring.bpf.h. */
struct disk_requests {
	uint32_t read_bytes, write_bytes, pages_dirtied;
	bool are_new;
};

/* What task samples keep from one to the next: see task_sample.bpf.h. */
struct sampled_state {
	uint64_t seen_ns;      /* by the last sweep */
	uint64_t open;	       /* the word that it saw, without its flags; or 0 */
	uint64_t running_ns;   /* the scheduler's sum at that time */
	uint64_t voluntary;    /* and its count of such switches */
	uint32_t switches;     /* of both kinds */
	uint32_t stack_credit; /* it earns a stack as this overflows */
	bool is_woken, is_outside;
	uint64_t interrupted_ns;   /* estimated, since the bursts began */
	uint64_t sites_with_stack; /* a Bloom filter */
};

/* The fields that most context switches touch come first, to span few cache lines. */
struct task_storage {
	/* The scheduler collector's. */
	uint64_t open;	/* an open word whose state is an enum wait_state; or a WORD_ value */
	uint64_t sites; /* a Bloom filter of where it waits: see call_site.bpf.h */
	uint64_t mean_wait_ns;	 /* a moving average */
	uint16_t thread_kind;	 /* a hash of its sites and its name, to pick a token bucket */
	uint8_t waits_with_site; /* counts up to WAITS_WITH_EVERY_SITE */
	bool blocks_in_locks;	 /* it blocked while holding a lock, and that wait had no stack */
	uint32_t switches;	 /* how often it had left a CPU when `open` was written */
	struct run_time run;
	struct futex_wait futex; /* of the current or last wait; all zeroes if it had none */

	/* Its waker writes these, before the task can run. */
	uint64_t woken_ns;
	struct sampling_draw draw;
	struct culprit_record waker;

	/* Most switches touch nothing past the first of the counters. */
	struct past_wait past[PAST_WAITS];
	struct wait_counter counters[WAIT_CLASSES];
	struct attribution attribution;
	uint64_t gil; /* its address at the last sample; or 0 */

	bool has_held_lock; /* that another task waited for */
	bool dead;
	bool had_layout; /* of a runtime, as the task iterator last copied its stack */

	bool inherited; /* what it forks is a target too */
	uint32_t pid;
	uint32_t tid;
	uint32_t namespace, namespace_tid;
	uint64_t born_ns;
	uint64_t followed_ns; /* when it was added to the target; or 0 */

	/* The lock collector's. */
	struct lock_waits locks;
	uint64_t holder; /* the task that held the lock when the wait began */

	struct futex_mapping mapping;
	struct disk_requests disk;
	struct refused_lock refused_lock;
	struct connection_attempt connection;
	struct sender sender;
	uint64_t python_state; /* its PyThreadState at its last sample; or 0 */

	struct sampled_state sampled;
	struct wait_sums reported[WAIT_CLASSES]; /* the counters as user space last got them */
};

/* Whether the wait is on a futex whose owner is not worked out, as the GIL's is not. */
SHARED_INLINE bool skips_attribution(const struct task_storage *storage)
{
	return storage->futex.identity && storage->futex.identity != storage->attribution.lock;
}

enum marking_rule {
	MARK_ALL,
	MARK_LISTED,  /* the listed threads, and the listed processes with their descendants */
	MARK_COMMAND, /* the process that pxtop forks, and its descendants */
};

/* A pid or tid that the user gave, as a key of the map `listed`. */
struct listed_task {
	uint32_t number;
	uint32_t is_thread;
};

/* What the marking iterator writes for each user thread that is a target. */
struct target_record {
	uint32_t pid;
	uint32_t tid;
};
