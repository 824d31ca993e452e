/* Estimates a CPU's clock from the gaps between samples of its cycles. */
#include "perf/cycle_rate.h"

#define GAP_LIMIT 4096
#define STEPS_PER_GHZ 20
#define SLOWEST_STEP 4 /* a longer gap means that the thread left its CPU */

bool cycle_rate_wants_samples(const struct cycle_rate *rate)
{
	return rate->gaps < GAP_LIMIT;
}

void cycle_rate_add(struct cycle_rate *rate, uint32_t tid, uint64_t time_ns, uint64_t cycles)
{
	if (tid == rate->last_tid && time_ns > rate->last_ns && cycle_rate_wants_samples(rate)) {
		double step =
			STEPS_PER_GHZ * (double)cycles / (double)(time_ns - rate->last_ns) + 0.5;

		if (step >= SLOWEST_STEP && step < CYCLE_RATE_STEPS) {
			rate->gaps_by_rate[(uint32_t)step]++;
			rate->gaps++;
		}
	}
	rate->last_tid = tid;
	rate->last_ns = time_ns;
}

/* A gap may include a short wait, and is then too long. So this takes the faster quartile. */
double cycle_rate_ns_per_cycle(const struct cycle_rate *rate)
{
	uint32_t faster = 0;

	for (uint32_t step = CYCLE_RATE_STEPS - 1; step >= SLOWEST_STEP; step--) {
		faster += rate->gaps_by_rate[step];
		if (faster > rate->gaps / 4U)
			return (double)STEPS_PER_GHZ / step;
	}
	return 0;
}
