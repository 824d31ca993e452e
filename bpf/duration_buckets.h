/* The histogram buckets of kernel and user space alike: eight for each doubling of a duration. */
#pragma once

#include <stdint.h>

#define BUCKET_UNIT_SHIFT 4 /* the first sixteen buckets are 16 ns wide */

static inline uint32_t duration_bucket(uint64_t ns)
{
	uint64_t units = ns >> BUCKET_UNIT_SHIFT;
	uint32_t doublings = 0;

	/* BPF cannot count leading zeroes. No branches, or the verifier walks every combination. */
	for (uint32_t step = 32; step; step /= 2) {
		uint32_t shift = (uint32_t)((7 - (units >> step)) >> 63) * step;

		units >>= shift;
		doublings += shift;
	}
	return doublings * 8 + (uint32_t)units;
}

static inline uint64_t bucket_low_ns(uint32_t bucket)
{
	uint64_t units = bucket < 16 ? bucket : (uint64_t)(8 + bucket % 8) << (bucket / 8 - 1);

	return units << BUCKET_UNIT_SHIFT;
}
