/* A sparse, weighted histogram of durations. */
#include "table/histogram.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "bpf/duration_buckets.h"

/* Searches from `index`, and returns the index of the bin that took the weight. */
static uint32_t add_bin(struct histogram *histogram, uint32_t index, struct bin added)
{
	while (index < histogram->count && histogram->bins[index].bucket < added.bucket)
		index++;
	if (index < histogram->count && histogram->bins[index].bucket == added.bucket) {
		struct bin *bin = &histogram->bins[index];

		bin->weight += added.weight;
		bin->mean_ns += (added.mean_ns - bin->mean_ns) * added.weight / bin->weight;
		return index;
	}
	/*
	 * Every entry has a histogram, so this is no VECTOR, whose capacity member would make each
	 * one larger. The capacity is implied: it is the count rounded up to a power of two.
	 */
	if (!(histogram->count & (histogram->count - 1)))
		histogram->bins = must_reallocarray(histogram->bins, (size_t)histogram->count * 2,
						    sizeof(added));
	memmove(&histogram->bins[index + 1], &histogram->bins[index],
		(histogram->count++ - index) * sizeof(added));
	histogram->bins[index] = added;
	return index;
}

void histogram_add(struct histogram *histogram, uint64_t duration_ns, double weight)
{
	if (weight > 0)
		add_bin(histogram, 0,
			(struct bin){ .weight = weight,
				      .mean_ns = (double)duration_ns,
				      .bucket = duration_bucket(duration_ns) });
}

void histogram_add_bucket(struct histogram *histogram, uint32_t bucket, double weight)
{
	histogram_add(histogram, (bucket_low_ns(bucket) + bucket_low_ns(bucket + 1)) / 2, weight);
}

void histogram_merge_scaled(struct histogram *histogram, const struct histogram *other,
			    double scale)
{
	uint32_t index = 0;

	for (uint32_t i = 0; i < other->count && scale > 0; i++) {
		struct bin bin = other->bins[i];

		bin.weight *= scale;
		index = add_bin(histogram, index, bin);
	}
}

void histogram_merge(struct histogram *histogram, const struct histogram *other)
{
	histogram_merge_scaled(histogram, other, 1);
}

double histogram_weight(const struct histogram *histogram)
{
	double weight = 0;

	for (uint32_t i = 0; i < histogram->count; i++)
		weight += histogram->bins[i].weight;
	return weight;
}

uint64_t histogram_percentile(const struct histogram *histogram, double fraction)
{
	double total = histogram_weight(histogram), below = 0;

	for (uint32_t i = 0; i < histogram->count; i++) {
		below += histogram->bins[i].weight;
		if (below >= total * fraction)
			return (uint64_t)histogram->bins[i].mean_ns;
	}
	return 0;
}

size_t histogram_bytes(const struct histogram *histogram)
{
	size_t capacity = histogram->count ? 1 : 0;

	while (capacity < histogram->count)
		capacity *= 2;
	return capacity * sizeof(struct bin);
}

void histogram_free(struct histogram *histogram)
{
	free(histogram->bins);
	*histogram = (struct histogram){ 0 };
}
