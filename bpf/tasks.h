/* The slot that each task of the target carries, and what decides who gets one. */
#pragma once

#include "lock_pairing.h"
#include "scheduler.h"

struct task_slot {
	/* The scheduler collector's. */
	uint64_t open;
	uint64_t allowance_ns;
	struct wait_counter counters[WAIT_STATES];
	bool dead;

	bool inherited; /* what it forks is a target too */
	uint32_t pid;
	uint32_t tid;
	uint64_t born_ns;

	/* The lock collector's. */
	struct lock_waits locks;

	struct wait_counter listed[WAIT_STATES]; /* the counters as user space last saw them */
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
