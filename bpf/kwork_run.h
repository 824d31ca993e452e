/*
 * Times one run of a handler or work item. Its self time leaves out what interrupts it and the time
 * that it sleeps. Its delay is the time from being raised or queued until it starts.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NO_DELAY UINT64_MAX

/* `nested_ns`, in each call, is the self time of all interrupts that have ended on this CPU. */
struct run {
	uint64_t start_ns;   /* 0 if nothing is running */
	uint64_t identity;   /* the exit must name the same */
	uint64_t resumed_ns; /* 0 while it is off the CPU */
	uint64_t nested_ns;
	uint64_t self_ns;
	uint64_t delay_ns;
	uint64_t steal_at_entry, steal_read_ns; /* of an interrupt: see steal.bpf.h */
};

static inline void run_resume(struct run *run, uint64_t now, uint64_t nested_ns)
{
	run->resumed_ns = now;
	run->nested_ns = nested_ns;
}

static inline void run_pause(struct run *run, uint64_t now, uint64_t nested_ns)
{
	/* An interrupt between the reads of the clock and of nested_ns can make this negative. */
	int64_t stretch_ns = (int64_t)(now - run->resumed_ns - (nested_ns - run->nested_ns));

	if (run->resumed_ns && stretch_ns > 0)
		run->self_ns += (uint64_t)stretch_ns;
	run->resumed_ns = 0;
}

/* Returns false if this replaces a run whose exit never came. */
static inline bool run_enter(struct run *run, uint64_t identity, uint64_t raised_ns, uint64_t now,
			     uint64_t nested_ns)
{
	bool was_idle = !run->start_ns;

	run->start_ns = now;
	run->identity = identity;
	run->self_ns = 0;
	run->delay_ns = raised_ns && raised_ns <= now ? now - raised_ns : NO_DELAY;
	run_resume(run, now, nested_ns);
	return was_idle;
}

/* Returns when the run began, or 0 if this exit has no entry. */
static inline uint64_t run_exit(struct run *run, uint64_t identity, uint64_t now,
				uint64_t nested_ns)
{
	uint64_t start_ns = run->identity == identity ? run->start_ns : 0;

	run_pause(run, now, nested_ns);
	run->start_ns = 0;
	return start_ns;
}

#define LONGEST_OUTER_NS 1000000

/*
 * Whether a handler that now starts was called by the one in `run`. A controller's handler, such as
 * Intel VMD's, calls those of its devices. If `run` began long ago, its exit hook was skipped
 * instead.
 */
static inline bool run_encloses(const struct run *run, uint64_t identity, uint64_t now)
{
	return run->start_ns && run->identity != identity && now - run->start_ns < LONGEST_OUTER_NS;
}
