/* What scheduler.bpf.c shares with user space: its counters, records and controls. */
#pragma once

#include "run_sample.h"
#include "wait_record.h"

/*
 * A task has one counter for each class of wait that can be told without a stack. The first classes
 * are the values of enum wait_state, and hold the waits that belong to none of those below.
 */
enum wait_class {
	CLASS_KERNEL_LOCK = WAIT_STATES, /* uninterruptible; the rest are sleeping */
	CLASS_FUTEX,
	CLASS_FUTEX_LOCK,
	CLASS_PARKED,
	WAIT_CLASSES,
};

SHARED_INLINE uint32_t wait_class(uint32_t state, uint32_t hint)
{
	if (state == STATE_UNINTERRUPTIBLE && hint == HINT_KERNEL_LOCK)
		return CLASS_KERNEL_LOCK;
	if (state != STATE_SLEEPING || !hint_is_futex(hint))
		return state;
	if (hint == HINT_FUTEX)
		return CLASS_FUTEX;
	return hint == HINT_PARKED ? CLASS_PARKED : CLASS_FUTEX_LOCK;
}

SHARED_INLINE enum wait_state state_of_class(uint32_t index)
{
	if (index < WAIT_STATES)
		return index;
	return index == CLASS_KERNEL_LOCK ? STATE_UNINTERRUPTIBLE : STATE_SLEEPING;
}

SHARED_INLINE enum wait_hint hint_of_class(uint32_t index)
{
	switch (index) {
	case CLASS_KERNEL_LOCK:
		return HINT_KERNEL_LOCK;
	case CLASS_FUTEX:
		return HINT_FUTEX;
	case CLASS_FUTEX_LOCK:
		return HINT_FUTEX_LOCK;
	case CLASS_PARKED:
		return HINT_PARKED;
	default:
		return HINT_NONE;
	}
}

/* Open words that have no start time. 0 means that no switch has been seen. */
#define OPEN_RUNNING 1
#define OPEN_IGNORED 2 /* off the CPU, but dead or outside the filter */

#define FUTEX_IS_SHARED 0x2 /* a bit of the identity: the futex is in shared memory */

/* The futex that a task is blocked on. */
struct futex_wait {
	/*
	 * A hash that is the same in all processes that share the futex: see futex_identity.bpf.h.
	 * It is 0 if the lock view leaves the wait out.
	 */
	uint64_t identity;
	uint64_t address; /* of the lock, in the waiter's memory */
	uint32_t holder;  /* a tid in the waiter's pid namespace, or 0 */
	uint32_t hint;
	uint32_t site;	/* a hash of its call site: see call_site.bpf.h; never 0 */
	uint32_t value; /* that the waiter expects in the futex word */
};

/* What kind of futex a call site waits on, as its sampled stacks have shown. */
enum site_kind {
	SITE_UNKNOWN,
	SITE_PARKED,
	SITE_LOCK,
	SITE_QUEUED_LOCK, /* a lock whose waiters each sleep on a futex of their own */
	/* The GIL. Its waits come between those for other locks, and must not hide their owners. */
	SITE_GIL,
	SITE_MIXED, /* the stacks disagree, so two call paths share the hash */
};

#define FUTEX_SITES 4096
#define SITE_KIND_MASK 0x7 /* a site's hash leaves these bits 0, to hold its kind */

/*
 * An entry of the table of call sites, which futex_classify.bpf.h explains. Sites with the same
 * index share it, and each word says which of them it is about.
 */
struct futex_site {
	uint64_t token_bucket_ns; /* for the stacks of its waits */
	uint32_t classified;	  /* a site | its kind; only user space writes it */
	uint32_t scored;	  /* a hash of a site and a futex value | its score */
};

SHARED_INLINE uint32_t site_index(uint32_t site)
{
	return (site >> 16) % FUTEX_SITES;
}

SHARED_INLINE enum site_kind site_kind_in(uint32_t classified, uint32_t site)
{
	return (classified & ~SITE_KIND_MASK) == site ? classified & SITE_KIND_MASK : SITE_UNKNOWN;
}

/* Sets two of 64 bits, so that a set of sites is a Bloom filter in one word. */
SHARED_INLINE uint64_t site_bits(uint32_t site)
{
	return UINT64_C(1) << (site >> 26) | UINT64_C(1) << (site >> 20) % 64;
}

/* A counter table has an overflow slot for each class of futex. */
#define FUTEX_KINDS (WAIT_CLASSES - CLASS_FUTEX)

/*
 * One thread's waits for one futex, in a counter table. The slot's address is the futex's identity.
 */
struct futex_counter {
	struct counter_slot slot;
	struct wait_counter waits;
	uint64_t min_ns;
	uint64_t sites;
	uint64_t address;
	struct task_identity task;
} CACHE_ALIGNED;

/*
 * A task's counters and its open wait. The task iterator writes one for every target at every tick,
 * and the last goes through the ring when the task exits.
 */
struct task_record {
	uint8_t kind;
	bool dead;
	uint16_t hint;
	uint32_t first_tid; /* with born_ns, the task's key */
	uint64_t born_ns;
	uint64_t open;
	uint64_t woken_ns;
	uint64_t sites;
	struct futex_wait futex;
	uint64_t on_cpu_ns, interrupted_ns, stolen_ns; /* since tracing began */
	struct task_identity task;
	struct wait_counter
		counters[WAIT_CLASSES]; /* the sums only grow; max_ns is reset by each record */
};

#define USER_PAGE 4096
#define USER_PAGES_LIMIT 256
#define RED_ZONE 128
#define SAVED_REGISTERS 34 /* the head of struct pt_regs, on the larger of x86-64 and arm64 */

/*
 * A kernel_sample, followed for user tasks by the registers and a copy of the stack. After that
 * there may be a runtime_sample: see runtime.h.
 */
struct user_sample {
	struct kernel_sample kernel;
	uint64_t registers[SAVED_REGISTERS];
	uint64_t start_stack; /* tells one address space of a pid from another */
	uint64_t stack_address;
	uint64_t stack_size;
	uint8_t stack[];
};

/* Programs that can interrupt each other build their samples in separate places. */
enum scratch {
	SCRATCH_OF_WAITERS, /* each CPU has these three */
	SCRATCH_OF_WAKERS,
	SCRATCH_OF_TIMERS,
	SCRATCH_OF_ITERATOR,
};

struct sched_cpu {
	struct cpu_common common;
	uint64_t pending;     /* the open word of a sample that awaits its user stack; or 0 */
	uint64_t switched_to; /* the task that sched_switch last saw arrive */
	struct run_sampling sampling;
	uint64_t futex_direct_dropped;
	struct task_record last_record; /* scratch space for the flush at exit */
	/* The unreported waits of dead tasks whose last record found the ring full. */
	struct wait_counter unflushed[WAIT_CLASSES];
} CACHE_ALIGNED;

#define HOLDER_SLOTS 256

/* Limits and inputs of the task iterator. User space sets them before each read. */
struct iterator_control {
	int64_t young_stacks; /* how many to send, for waits that began after old_before_ns */
	int64_t old_stacks;   /* for waits that began by old_before_ns */
	int64_t bytes;	      /* the read ends when this much has gone to the ring */
	uint64_t old_before_ns;
	uint64_t since_ns, until_ns; /* the start and end of the tick */
	/* The tids of tasks that hold an awaited lock, each at tid % HOLDER_SLOTS. */
	uint32_t holders[HOLDER_SLOTS];
} CACHE_ALIGNED;

/* Written by user space while the programs run. */
struct sched_control {
	/* From when every wait is timed. While it is 0, only those that the lock view needs are. */
	uint64_t all_since_ns;
	uint64_t futex_threshold_ns;
	int32_t discount_shift; /* of the stack budget: for a crowd of threads, or for deep stacks
				 */
} CACHE_ALIGNED;
