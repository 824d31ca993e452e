/*
 * Lets each hook count its runs, and time one in 64. The kernel's own statistics would need
 * CAP_SYS_ADMIN, and would slow every run of every BPF program on the machine.
 */
#pragma once

#include "helpers.bpf.h"
#include "hook_groups.h"

#define TIMED_RUN_SHIFT 6

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct hook_meters);
} shared_meters SEC(".maps");

static __always_inline struct hook_meters *meters_of_this_cpu(void)
{
	uint32_t only = 0;

	return bpf_map_lookup_elem(&shared_meters, &only);
}

/* The golden ratio keeps the timed runs from falling on the same program of a group each time. */
static __always_inline uint32_t meter_start(uint32_t group)
{
	struct hook_meters *meters = meters_of_this_cpu();

	if (meters && !((uint32_t)++meters->of[group].runs * 0x9e3779b9U >> (32 - TIMED_RUN_SHIFT)))
		meters->of[group].began_ns = bpf_ktime_get_ns();
	return group;
}

/* The start is kept in the map, or the verifier would walk the whole hook once for each case. */
static __always_inline void meter_stop(const uint32_t *group)
{
	struct hook_meters *meters = meters_of_this_cpu();

	if (!meters || !meters->of[*group].began_ns)
		return;

	struct hook_meter *meter = &meters->of[*group];
	uint64_t began_ns = READ_ONCE(meter->began_ns);

	meter->began_ns = 0;
	/* A hook that interrupted this one may have ended the timing. */
	if (!began_ns)
		return;
	meter->timed_ns += bpf_ktime_get_ns() - began_ns;
	meter->timed_runs++;
}

/* Meters the rest of the enclosing function. */
#define METER_HOOK(group)                                                                          \
	const uint32_t metered_group __attribute__((cleanup(meter_stop), unused)) =                \
		meter_start(group)
