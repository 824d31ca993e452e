/*
 * The software engine's own thread. It decodes timer samples, and watches the lines that they
 * nominate. Reading another process can block, and a trial sleeps, so none of it is on the main
 * one.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "collect/memory/suspects.h"
#include "collect/options.h"
#include "collect/perf/tasks.h"
#include "perf/evlist.h"

struct sample_totals {
	uint64_t samples; /* that no suspect holds */
	uint64_t undecoded;
	uint64_t lost;
};

struct sleuth {
	const struct target *target;
	const struct memory_options *options;
	struct evlist *evlist;
	atomic_uint_fast64_t share;
	atomic_bool is_stopping;
	atomic_int refusal; /* the errno of a watchpoint that could not be set, or 0 */
	int wake_fd;

	/* The thread's own. */
	struct code_reader code;
	struct data_maps maps;
	struct traced_tasks tasks;
	uint64_t paid_until_ns; /* for the rounds that it has run */
	uint64_t eager_until_ns, swept_ns;

	/*
	 * The main thread reads these, and resets their counts of samples.
	 * The other does the rest.
	 */
	pthread_mutex_t lock;
	pthread_cond_t has_read;
	uint64_t read_ns; /* it has every sample from before then */
	struct suspects suspects;
	struct sample_totals totals; /* since the last tick */
};

/* The body of the thread. It reads what is left when it is told to stop. */
void *sleuth_run(void *argument);
