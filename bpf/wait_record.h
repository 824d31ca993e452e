/*
 * The records in which the lock and scheduler collectors send single waits, and the words that
 * describe a wait:
 *
 *   culprit       the task or interrupt that ended it (the waker) or held its lock (the owner)
 *   hint          what the hooks know of its cause without a stack
 *   parked        asleep on a futex that is no lock: a condition variable, semaphore or join
 *   direct event  a wait that reaches the user's threshold, and so is listed on its own
 */
#pragma once

#include "collector.h"

#define COMM_SIZE 16
#define KERNEL_FRAMES 127

/* The pid and tid are those of pxtop's pid namespace. */
struct task_identity {
	uint64_t cgroup_id;
	uint32_t pid;
	uint32_t tid;
	char comm[COMM_SIZE];
	char process[COMM_SIZE];
	uint32_t namespace,
		namespace_tid; /* the inode of its own pid namespace, and its tid there */
};

enum wait_state {
	STATE_SLEEPING,
	STATE_UNINTERRUPTIBLE,
	STATE_PREEMPTED,
	STATE_STOPPED,
	WAIT_STATES,
};

enum culprit_context {
	CONTEXT_UNKNOWN,
	CONTEXT_TASK,
	CONTEXT_IRQ,
	CONTEXT_SOFTIRQ,
	CONTEXT_VECTOR, /* only in a record: a user sees it as an irq */
};

/* Reasons to be unsure of a culprit. Recordings store these by number. */
enum culprit_doubt {
	/* It was read from the lock's owner field, which is right only if the lock is glibc's. */
	DOUBT_FROM_LOCK_FIELD = 1 << 0,
	/* It was imputed from another thread's sample, and may not have held up this one. */
	DOUBT_IMPUTED = 1 << 1,
	/* It was off the CPU during its hold, but that wait has no stack. */
	DOUBT_NO_STACK = 1 << 2,
	/* It was the last reader to leave. Others may have held the lock for longer. */
	DOUBT_LAST_READER = 1 << 3,
	/* The lock still names it, but there is no such thread any more. */
	DOUBT_EXITED = 1 << 4,
	/* Its lock records no owner, and only its stack suggests it. */
	DOUBT_INFERRED = 1 << 5,
};

#define CULPRIT_NAME_SIZE 28

/* Who ended a wait, or held its lock. A task outside pxtop's pid namespace has only a name. */
struct culprit_record {
	uint64_t stack_id; /* with the tid, the key of a stack that was sent earlier; or 0 */
	uint64_t awaited;  /* the lock that an owner itself waited for; or 0 */
	uint32_t pid, tid;
	char name[CULPRIT_NAME_SIZE]; /* of a task or an irq */
	union {
		uint8_t number; /* of a softirq, or an enum kwork_vector */
		uint8_t doubts; /* about a task */
	};
	uint8_t context;
	/* If the stack is that of the owner's own wait: 1 + that wait's state, and its hint. */
	uint8_t waited, hint;
};

/* What is known of a wait's cause without its stack. Recordings store these by number. */
enum wait_hint {
	HINT_NONE,
	HINT_PARKED,	 /* on a futex that is no lock, unless its stack says otherwise */
	HINT_FUTEX_LOCK, /* on a futex that is a lock, unless its stack says otherwise */
	HINT_PI_FUTEX,	 /* on a priority-inheriting futex, which is surely a lock */
	HINT_KERNEL_LOCK,
	HINT_IO,
	HINT_FUTEX,	    /* on a futex of unknown kind */
	HINT_RESUMED_SLEEP, /* in restart_syscall(), which may leave no frame to tell by */
	HINT_IO_URING,	    /* for completions, none of which is known to be a disk's */
	HINT_IO_URING_DISK, /* for a disk's, unless its waker says otherwise */
};

static inline bool hint_is_futex_lock(uint32_t hint)
{
	return hint == HINT_FUTEX_LOCK || hint == HINT_PI_FUTEX;
}

static inline bool hint_is_futex(uint32_t hint)
{
	return hint == HINT_FUTEX || hint == HINT_PARKED || hint_is_futex_lock(hint);
}

/* Kernel locks that lie inside other objects, and that lock_names.bpf.h can recognise. */
enum lock_name {
	NAME_NONE,
	NAME_MMAP_LOCK,
	NAME_I_RWSEM,
	NAME_RQ_LOCK,
	NAME_SIGLOCK,
	LOCK_NAMES,
};

struct lock_label {
	/* A futex's address, or the pid, inode or CPU that a named lock belongs to. */
	uint64_t address_or_id;
	uint32_t name;
	/* The tid in the lock's owner field, in the waiter's pid namespace. It may become the
	 * owner. */
	uint32_t holder;
};

/* A wait is in exactly one RECORD_WAIT or in a counter, never in both. */
enum record_kind {
	RECORD_WAIT,   /* an ended wait that was sampled, or had been reported open */
	RECORD_DIRECT, /* a direct event, whose time a counter already holds */
	RECORD_OPEN,   /* a wait that is still open, perhaps with its stack */
	RECORD_STACK,  /* the stack of a wait that was reported open */
	RECORD_WAKER,  /* the stack of a waker: start_ns is its id, and type its context */
	RECORD_RUN,  /* a timer's sample, which is as long as the running time that it represents */
	RECORD_TASK, /* not a wait_record: see scheduler.h */
	RECORD_BLAME,  /* nor this: see run_sample.h */
	RECORD_OBJECT, /* nor this, which comes before the record of its wait: see wait_object.h */
	RECORD_TASK_SAMPLE, /* nor this: see task_sample.h */
};

struct wait_record {
	uint8_t kind;
	uint8_t type; /* the lock's flags, or the task's state */
	union {
		bool direct;
		bool has_turned_busy; /* of a run: its CPU needs a faster timer */
	};
	bool began_before_tracing;
	bool overflow;	     /* it was sampled from the waits of an overflow slot */
	bool has_user_stack; /* even if this record lacks it */
	uint16_t kernel_frames;
	uint32_t cpu; /* on which it ended */
	union {
		uint32_t hint;
		uint32_t parallelism; /* of a run: how many targets were running */
	};
	uint64_t start_ns;
	uint64_t end_ns; /* or when it was seen open */
	/* It was sampled with probability min(1, (duration + bonus) / cutoff): see budget.h. */
	uint64_t cutoff_ns, bonus_ns;
	uint64_t woken_ns; /* 0 if not yet woken, or if that was not seen */
	uint64_t address;  /* of a kernel lock, or the identity of a futex */
	uint64_t sites;	   /* where its thread is known to wait: see call_site.bpf.h */
	union {
		uint64_t hold_ns; /* see struct attribution */
		uint64_t sleeps;  /* of a run: how often its thread has blocked so far */
	};
	uint32_t futex_site;
	uint32_t site; /* of this wait, whatever its call; 0 for a preemption */
	struct lock_label label;
	struct task_identity task;
	struct culprit_record waker, owner;
};

/* A wait and its kernel stack. The unused frames are not sent. */
struct kernel_sample {
	struct wait_record wait;
	uint64_t frames[KERNEL_FRAMES];
};

/* Sums the waits that were not sent as a RECORD_WAIT. */
struct wait_counter {
	uint64_t count;
	uint64_t total_ns;
	uint64_t max_ns;
	uint64_t runnable_ns;
};

/* The fields of a wait_counter that only grow. */
struct wait_sums {
	uint64_t count, total_ns, runnable_ns;
};

static inline void wait_counter_add(struct wait_counter *counter, uint64_t duration_ns)
{
	counter->count++;
	counter->total_ns += duration_ns;
	if (duration_ns > counter->max_ns)
		counter->max_ns = duration_ns;
}

/* The part of a wait that came after its wake-up. */
static inline uint64_t runnable_part(uint64_t start_ns, uint64_t woken_ns, uint64_t end_ns)
{
	if (!woken_ns || woken_ns >= end_ns)
		return 0;
	return end_ns - (woken_ns > start_ns ? woken_ns : start_ns);
}
