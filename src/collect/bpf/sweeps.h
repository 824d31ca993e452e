/* Runs the sweeps of bpf/task_sample.bpf.h, and rations their stacks. */
#pragma once

#include "bpf/task_sample.h"
#include "collect/bpf/programs.h"

struct sweeps {
	struct bpf_link *iterator;     /* NULL if this run never sweeps */
	struct sweep_control *control; /* in the programs' memory */
	double stacks_per_second;
	double granted_stacks;
	uint64_t counted_from_ns; /* the young waits */
	uint64_t longest_gap_ns;  /* between two looks at a thread, since the caller cleared it */
};

/* Sets the control for a sweep that the calling thread is about to run. */
void sweeps_prepare(struct sweeps *sweeps, enum sample_role role);
/* Call it once that sweep is over. */
void sweeps_finish(struct sweeps *sweeps);
/* Runs one between ticks. It takes a struct sweeps. */
void sweeps_run(void *sweeps);
/* After a tick: so many stacks a second are to be taken until the next. */
void sweeps_set_rate(struct sweeps *sweeps, double stacks_per_second, uint32_t threads);
