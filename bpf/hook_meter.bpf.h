/*
 * Lets each hook count its runs, and time one in 64. The kernel's own statistics would need
 * CAP_SYS_ADMIN, and would slow every run of every BPF program on the machine.
 */
#pragma once

#include "helpers.bpf.h"
#include "hook_groups.h"

#define TIMED_RUN_SHIFT 6
/* A longer run was interrupted, or its CPU was stolen, and would count for 64 such. */
#define LONGEST_TIMED_RUN_NS 30000

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct hook_meters);
} shared_meters SEC(".maps");

/* The golden ratio keeps the timed runs from falling on the same program of a group each time. */
static __always_inline void meter_start(struct hook_meter *meter)
{
	if (!((uint32_t)++meter->runs * 0x9e3779b9U >> (32 - TIMED_RUN_SHIFT)))
		meter->began_ns = bpf_ktime_get_ns();
}

/* The start is kept in the map, or the verifier would walk the whole hook once for each case. */
static __always_inline void meter_stop(struct hook_meter *const *metered)
{
	struct hook_meter *meter = *metered;
	uint64_t began_ns = READ_ONCE(meter->began_ns);

	if (!began_ns)
		return;

	uint64_t length_ns = bpf_ktime_get_ns() - began_ns;

	meter->began_ns = 0;
	meter->timed_ns += length_ns < LONGEST_TIMED_RUN_NS ? length_ns : LONGEST_TIMED_RUN_NS;
	meter->timed_runs++;
}

/* Meters the rest of the enclosing function, which must return an int. The lookup never fails. */
#define METER_HOOK(group)                                                                          \
	struct hook_meters *meters = bpf_map_lookup_elem(&shared_meters, &(uint32_t){ 0 });        \
	if (!meters)                                                                               \
		return 0;                                                                          \
	struct hook_meter *const meter __attribute__((cleanup(meter_stop))) = &meters->of[group];  \
	meter_start(meter)
