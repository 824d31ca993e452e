/* Multiplies each group's runs by their mean length. */
#include "collect/governor/meter.h"

#include "base/memory.h"

/*
 * What a run costs outside its program, which therefore cannot time it: the tracepoint's call, or
 * the timer's interrupt. These are round figures from an AMD EPYC virtual machine.
 */
#define TRACEPOINT_NS 65
#define TIMER_INTERRUPT_NS 5000

/* Until some have been timed. */
#define PRESUMED_RUN_NS 200
/* The mean is of about so many timed runs, or of all since the last update if those are more. */
#define REMEMBERED_RUNS 256

static double cost_of_run_ns(const struct cost_meter *meter, uint32_t group)
{
	double program_ns =
		(meter->timed_ns[group] + PRESUMED_RUN_NS) / (meter->timed_runs[group] + 1);

	if (group == HOOKS_OF_TIMERS)
		return program_ns + TIMER_INTERRUPT_NS;
	/* About every other run is a switch, which an unmetered resume hook follows. */
	if (group == HOOKS_OF_SWITCHES)
		return program_ns + 1.5 * TRACEPOINT_NS;
	/* Only a vector's entry is metered. */
	if (group >= HOOKS_OF_VECTORS && group < HOOKS_OF_VECTORS + VECTOR_GROUPS)
		return 2 * (program_ns + TRACEPOINT_NS);
	return program_ns + TRACEPOINT_NS;
}

void cost_meter_update(struct cost_meter *meter, const struct hook_meters *reading)
{
	for (uint32_t group = 0; group < HOOK_GROUPS; group++) {
		const struct hook_meter *now = &reading->of[group];
		struct hook_meter *last = &meter->last.of[group];

		if (now->runs <= last->runs)
			continue;

		double timed_runs = (double)(now->timed_runs - last->timed_runs);
		double kept = MAX(1 - timed_runs / REMEMBERED_RUNS, 0);

		meter->timed_runs[group] = meter->timed_runs[group] * kept + timed_runs;
		meter->timed_ns[group] =
			meter->timed_ns[group] * kept + (double)(now->timed_ns - last->timed_ns);
		meter->spent_ns[group] +=
			(uint64_t)((double)(now->runs - last->runs) * cost_of_run_ns(meter, group));
		*last = *now;
	}
}

uint64_t cost_meter_spent_ns(const struct cost_meter *meter, uint32_t groups)
{
	uint64_t spent_ns = 0;

	for (uint32_t group = 0; group < HOOK_GROUPS; group++)
		spent_ns += groups >> group & 1 ? meter->spent_ns[group] : 0;
	return spent_ns;
}
