/*
 * The kinds of fact (table/facts.h), and the values of each. collect/surroundings/ measures them,
 * and causes/ reads them. Recordings store all of these by number.
 */
#pragma once

#include "table/facts.h"

enum fact_kind {
	/* While `subject` waited on `object` for `covered_ns`, `other` was at its other end. */
	FACT_PEER = 1,
	/* The state of the TCP connections from `subject` to `object`: enum connection_value. */
	FACT_CONNECTION,
	/* `subject`, a process outside the target, was looked at for `covered_ns`. */
	FACT_OUTSIDER,
	/* Its thread `subject` spent `covered_ns` on `detail`, an enum activity, and `object`. */
	FACT_ACTIVITY,
	/*
	 * `subject` may use the CPUs in `name`, which are `limit` of the `period` that are online.
	 * It queued on those in `device`: enum cpus_value.
	 */
	FACT_CPUS,
	/* `other` and its namesakes ran on those: enum rival_value. `detail` is an enum rival. */
	FACT_RIVAL,
	/*
	 * The next three are limits on the cgroup `name`, which `subject` is in or below. `file`
	 * holds the `limit`.
	 *
	 * Nanoseconds of CPU time in each `period`: enum quota_value.
	 */
	FACT_QUOTA,
	/* Bytes, or with no name, the machine's memory: enum memory_value. */
	FACT_MEMORY_LIMIT,
	/* So much of `detail`, an enum io_unit, each second on `device`. The value is its use. */
	FACT_IO_LIMIT,
	/* What `device` did: enum disk_value. */
	FACT_DISK,
	/* `other` has a file open on `device`. The value is the bytes that it read and wrote. */
	FACT_DISK_USER,
	/* The PostgreSQL session `subject` is in a transaction. `detail` is 1 if it is idle. */
	FACT_TRANSACTION,
	/* The lock whose identity is `limit` was seen held: enum hold_value. */
	FACT_HOLDS,
	/* `other` is the only child of `subject`, which is awaited. */
	FACT_CHILD,
	/* The event loop of thread `subject` ran for `covered_ns` in long turns. */
	FACT_LONG_TURNS,
	/* The goroutines of `subject` were looked at for `covered_ns`. The value counts the looks.
	 * The lock view has this one.
	 */
	FACT_GOROUTINES,
};

enum connection_value {
	CONNECTION_SAMPLES,
	CONNECTION_ROUND_TRIP_US, /* this and the next are summed over the samples */
	CONNECTION_RETRANSMISSIONS,
	CONNECTION_STUCK_SAMPLES, /* in which it was retransmitting */
};

enum activity {
	ACTIVITY_RUNNING, /* exact. The others are samples */
	ACTIVITY_READY,	  /* on a CPU, or waiting for one */
	ACTIVITY_STOPPED,
	ACTIVITY_DISK,
	ACTIVITY_UNINTERRUPTIBLE,
	ACTIVITY_SLEEP,
	ACTIVITY_FUTEX,
	ACTIVITY_CHILD,
	ACTIVITY_OTHER, /* its object, if it has one, says more */
	ACTIVITY_FROZEN,
};

enum cpus_value {
	CPUS_CAPACITY_NS,
	CPUS_BUSY_NS,
	CPUS_INTERRUPTED_NS,
	CPUS_SPARE_NS, /* idle time of the CPUs that it may not use */
};

enum rival {
	RIVAL_NEIGHBOUR,
	RIVAL_OWN,	/* the subject itself, or another process of its program */
	RIVAL_CHILDREN, /* the short-lived children of `other` */
};

enum rival_value {
	RIVAL_RUNNING_NS,
	RIVAL_THREAD_NS, /* `covered_ns` for each of its threads that ran */
};

enum quota_value {
	QUOTA_PERIODS,
	QUOTA_THROTTLED_PERIODS,
	QUOTA_THROTTLED_NS, /* summed over CPUs */
};

enum memory_value {
	MEMORY_SHORTAGES, /* times that the limit was reached, or pages that the machine scanned */
	MEMORY_REFAULTED_BYTES,
	MEMORY_SWAPPED_IN_BYTES,
};

enum io_unit {
	IO_BYTES_READ,
	IO_BYTES_WRITTEN,
	IO_READS,
	IO_WRITES,
	IO_UNITS,
};

enum disk_value {
	DISK_REQUESTS,
	DISK_BYTES_READ,
	DISK_BYTES_WRITTEN,
	DISK_BUSY_NS,
};

enum turns_value {
	TURNS_SEEN,
	TURNS_WHOLE, /* those that were traced from their start to their end */
	TURNS_WHOLE_NS,
};

enum hold_value {
	HOLD_COUNT,
	HOLD_NS,
};
