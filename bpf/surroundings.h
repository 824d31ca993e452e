/* What the iterators of surroundings.bpf.c write. Ids are those of pxtop's pid namespace. */
#pragma once

#include "wait_object.h"

#define WANTED_END_LIMIT 256

/* A thread's counters. Its leader's include the threads and children that have ended. */
struct task_totals {
	uint32_t pid, tid, parent;
	uint32_t cpu; /* on which it last ran */
	uint64_t born_ns;
	uint64_t running_ns, disk_bytes;
	uint64_t childrens_running_ns; /* a part of running_ns */
	bool is_target, is_kernel_thread;
	char process[COMM_SIZE];
};

/* A thread at one moment. */
struct task_state {
	uint32_t pid, tid;
	uint64_t born_ns, running_ns;
	uint8_t state; /* enum wait_state: STATE_PREEMPTED if it runs or could */
	bool awaits_io, is_frozen;
	char comm[COMM_SIZE], process[COMM_SIZE];
	struct object_record object;
};

/* An open file that is one of the wanted ends. */
struct end_holder {
	struct other_end end;
	uint32_t pid, parent, descriptor;
	uint32_t initial_pid;	    /* in the initial namespace */
	struct tcp_position origin; /* if it is a connection */
	uint64_t running_ns;	    /* of its main thread */
	char process[COMM_SIZE];
};

/* The argument and the result of name_slab(). */
struct slab_query {
	uint64_t address;
	char cache[32];
};
