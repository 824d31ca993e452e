/* A sparse, weighted histogram of durations. All zeroes is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A bin remembers the mean of what fell into it, so a few equal waits give exact percentiles. */
struct bin {
	double weight;
	double mean_ns;
	uint32_t bucket;
};

struct histogram {
	struct bin *bins; /* by bucket */
	uint32_t count;
};

void histogram_add(struct histogram *histogram, uint64_t duration_ns, double weight);
/* Adds counts from the kernel, which has kept only their bucket. */
void histogram_add_bucket(struct histogram *histogram, uint32_t bucket, double weight);
void histogram_merge(struct histogram *histogram, const struct histogram *other);
/* The same, with the other's weights multiplied by `scale`. */
void histogram_merge_scaled(struct histogram *histogram, const struct histogram *other,
			    double scale);
double histogram_weight(const struct histogram *histogram);
/* The duration that `fraction` of the weight does not exceed; 0 if the histogram is empty. */
uint64_t histogram_percentile(const struct histogram *histogram, double fraction);
/* On the heap. */
size_t histogram_bytes(const struct histogram *histogram);
void histogram_free(struct histogram *histogram);
