/*
 * The software engine's sampler thread. It decodes timer samples, and runs the trials of the lines
 * that they nominate. Reading another process can block, and a trial sleeps, so none of this is on
 * the main thread.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "collect/memory/candidates.h"
#include "collect/options.h"
#include "collect/perf/tasks.h"
#include "perf/evlist.h"

struct sample_totals {
	uint64_t samples;   /* that no candidate holds */
	uint64_t undecoded; /* whose address could not be found */
	uint64_t lost;
};

struct sampler {
	const struct target *target;
	const struct memory_options *options;
	struct evlist *evlist;
	atomic_uint_fast64_t share; /* of all samples, that nominates a line */
	atomic_bool is_stopping;
	atomic_int refusal; /* the errno of a watchpoint that could not be set, or 0 */
	int wake_fd;

	/* The sampler thread's own. */
	struct code_reader code;
	struct data_maps maps;
	struct traced_tasks tasks;
	uint64_t charged_until_ns; /* a token bucket: each round adds ROUND_PERIOD_NS */
	uint64_t eager_until_ns;   /* it polls more often until then */
	uint64_t checks_due_ns;	   /* when sites may next be checked */
	uint64_t pruned_ns;

	/*
	 * Under the lock. The main thread only reads these and resets what they count for each
	 * tick, so the sampler thread may keep a pointer to a candidate without the lock.
	 */
	pthread_mutex_t lock;
	pthread_cond_t has_read;
	uint64_t read_ns; /* it has every sample from before then */
	struct candidates candidates;
	struct sample_totals totals; /* since the last tick */
};

/* The body of the thread. It reads what is left when it is told to stop. */
void *sampler_run(void *argument);
