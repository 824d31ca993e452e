/* Sets the control of each sweep. */
#include "collect/bpf/sweeps.h"

#include <string.h>

#include "base/units.h"

/* Of the stacks, this share is granted to old waits and new call sites, which may save it up. */
#define GRANTED_SHARE 0.25
#define MOST_GRANTED 128.0
#define VARIED_FACTOR 16 /* how much likelier a stack is at a site where they differ */
/* Until the young waits have been counted, every thread is taken to be in one. */
#define FIRST_STACKS_PER_SWEEP 3.0
#define LEAST_FIRST_ODDS 0.02

void sweeps_prepare(struct sweeps *sweeps, enum sample_role role)
{
	struct sweep_control *control = sweeps->control;
	uint64_t now = now_ns();
	double earned = (double)(now - control->began_ns) / NS_PER_SECOND *
			sweeps->stacks_per_second * GRANTED_SHARE;
	/* The last sweep has counted down the whole part. */
	double left = sweeps->granted_stacks - (double)(int64_t)sweeps->granted_stacks +
		      (double)control->granted_stacks;

	sweeps->granted_stacks =
		role == SAMPLE_FIRST ? MOST_GRANTED : MIN(left + earned, MOST_GRANTED);
	control->granted_stacks = (int64_t)sweeps->granted_stacks;
	control->role = role;
	control->previous_ns = control->began_ns;
	control->began_ns = now;
	if (role == SAMPLE_FIRST) {
		memset(control->young_waits, 0, sizeof(control->young_waits));
		sweeps->counted_from_ns = now;
	}
	/* Reading a thread's CPU time brings its run queue's clock up to date. */
	read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	control->finds_clock_offset = true;
}

void sweeps_finish(struct sweeps *sweeps)
{
	sweeps->longest_gap_ns =
		MAX(sweeps->longest_gap_ns, now_ns() - sweeps->control->previous_ns);
}

static void ignore_output(void *context, const void *records, size_t size)
{
	(void)context;
	(void)records;
	(void)size;
}

void sweeps_run(void *sweeps)
{
	sweeps_prepare(sweeps, SAMPLE_ROUTINE);
	run_iterator(((struct sweeps *)sweeps)->iterator, ignore_output, NULL);
	sweeps_finish(sweeps);
}

static uint32_t odds_of(double probability)
{
	return (uint32_t)(MIN(probability, 1) * UINT32_MAX);
}

void sweeps_set_rate(struct sweeps *sweeps, double stacks_per_second, uint32_t threads)
{
	struct sweep_control *control = sweeps->control;
	uint64_t now = now_ns();
	double seconds = (double)(now - sweeps->counted_from_ns) / NS_PER_SECOND;
	double allowed = stacks_per_second * (1 - GRANTED_SHARE) * seconds;
	double steady = (double)control->young_waits[false];
	double varied = (double)control->young_waits[true];
	double for_varied = MIN(
		allowed * VARIED_FACTOR * varied / MAX(steady + VARIED_FACTOR * varied, 1), varied);
	double first_odds = MAX(FIRST_STACKS_PER_SWEEP / MAX(threads, 1), LEAST_FIRST_ODDS);

	control->stack_odds[false] = odds_of(steady ? (allowed - for_varied) / steady : first_odds);
	control->stack_odds[true] =
		varied ? odds_of(for_varied / varied) : control->stack_odds[false];
	memset(control->young_waits, 0, sizeof(control->young_waits));
	sweeps->stacks_per_second = stacks_per_second;
	sweeps->counted_from_ns = now;
}
