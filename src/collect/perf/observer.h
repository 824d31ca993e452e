/* Lets a report see each of the kwork decoder's runs, and each change of task. */
#pragma once

#include "table/key.h"

struct observed_run {
	struct key key; /* its stack is that of the entry, if the events have one */
	uint64_t start_ns, end_ns;
	uint64_t self_ns;
	uint64_t delay_ns; /* NO_DELAY if it is not known */
};

struct observed_task {
	uint32_t tid; /* the kernel's own number */
	char comm[COMM_SIZE];
};

struct observed_switch {
	uint32_t cpu;
	uint64_t time_ns;
	struct observed_task leaving, coming;
};

struct run_observer {
	void (*see_run)(void *context, const struct observed_run *run);
	/* If this is not NULL, the events must have every switch. */
	void (*see_switch)(void *context, const struct observed_switch *change);
	void (*destroy)(void *context);
	void *context;
};
