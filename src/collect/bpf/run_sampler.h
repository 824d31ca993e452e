/*
 * The BPF source of the cpu view. It has no BPF object of its own: its program is one of the
 * scheduler collector's, which passes it the samples from the ring and each thread's running time.
 * A tick's samples are held until it ends, so that they can be blamed for the waits that they
 * turn out to have prolonged.
 */
#pragma once

#include "base/error.h"
#include "bpf/scheduler.h"
#include "collect/source.h"

struct collector;
struct context;
struct run_sampler;

/* What the scheduler collector lends it. */
struct run_program {
	const struct collector *scheduler; /* NULL unless that is loaded */
	int fd;
	struct run_budget *budget;
};

/* The scheduler collector must be loaded. NULL on failure. */
struct source *run_sampler_create(struct context *ctx, struct aggregator *aggregator,
				  struct error *error);

/* These are for the scheduler collector, and do nothing if the sampler is NULL. */
void run_sampler_add_time(struct run_sampler *sampler, const struct key *thread,
			  uint64_t running_ns);
/* Takes a RECORD_RUN, as read_wait_record() has read it. */
void run_sampler_add_sample(struct run_sampler *sampler, const struct wait_record *record,
			    const struct wait *run, bool holds_gil);
/* Blames this tick's samples in which the thread holds the GIL. */
void run_sampler_blame_gil(struct run_sampler *sampler, uint32_t tid);
void run_sampler_blame(struct run_sampler *sampler, const struct blame_record *blame);
