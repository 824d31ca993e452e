/* Turns the hooks' meters (bpf/hook_meter.bpf.h) into time. */
#pragma once

#include "bpf/hook_groups.h"

/* All zeroes is ready for use. */
struct cost_meter {
	struct hook_meters last;
	/* Of each group's timed runs, with the older ones fading. */
	double timed_runs[HOOK_GROUPS], timed_ns[HOOK_GROUPS];
	uint64_t spent_ns[HOOK_GROUPS]; /* so far */
};

void cost_meter_update(struct cost_meter *meter, const struct hook_meters *reading);
/* By the groups that have a bit, so far. */
uint64_t cost_meter_spent_ns(const struct cost_meter *meter, uint32_t groups);
