/* The statistics of a set of waits or runs. */
#include "table/stats.h"

#include "base/memory.h"

void extremes_merge(struct extremes *extremes, const struct extremes *other)
{
	if (other->min_ns && (!extremes->min_ns || other->min_ns < extremes->min_ns))
		extremes->min_ns = other->min_ns;
	if (other->max_ns > extremes->max_ns) {
		extremes->max_ns = other->max_ns;
		extremes->max_start_ns = other->max_start_ns;
		extremes->max_began_before_tracing = other->max_began_before_tracing;
	}
}

void stats_observe(struct stats *stats, uint64_t start_ns, uint64_t duration_ns,
		   bool began_before_tracing, double weight)
{
	extremes_merge(&stats->seen,
		       &(struct extremes){ .min_ns = duration_ns,
					   .max_ns = duration_ns,
					   .max_start_ns = start_ns,
					   .max_began_before_tracing = began_before_tracing });
	histogram_add(&stats->histogram, duration_ns, weight);
}

void *stats_obtain_own(struct stats *stats, const struct own_stats_type *type)
{
	if (!stats->own) {
		stats->own_type = type;
		stats->own = must_zalloc(type->size);
	}
	return stats->own;
}

void stats_merge(struct stats *stats, const struct stats *other)
{
	stats->count += other->count;
	stats->carried_over += other->carried_over;
	stats->open += other->open;
	stats->total_ns += other->total_ns;
	stats->runnable_ns += other->runnable_ns;
	extremes_merge(&stats->seen, &other->seen);
	extremes_merge(&stats->counted, &other->counted);
	histogram_merge(&stats->histogram, &other->histogram);
	stats->sites |= other->sites;
	stats->sequence = MAX(stats->sequence, other->sequence);
	stats->sampled |= other->sampled;
	stats->summed |= other->summed;
	if (other->own)
		other->own_type->merge(stats_obtain_own(stats, other->own_type), other->own);
}

void stats_scale(struct stats *stats, double factor)
{
	factor = whole_factor(stats->count, factor);
	stats->count = scaled(stats->count, factor);
	stats->total_ns = scaled(stats->total_ns, factor);
	stats->runnable_ns = scaled(stats->runnable_ns, factor);
	for (uint32_t i = 0; i < stats->histogram.count; i++)
		stats->histogram.bins[i].weight *= factor;
	if (stats->own && stats->own_type->scale)
		stats->own_type->scale(stats->own, factor);
	stats->sampled = true;
}

uint64_t stats_average_ns(const struct stats *stats)
{
	return stats->total_ns / MAX(stats->count + stats->carried_over, 1);
}

void stats_reconcile(struct stats *stats)
{
	struct extremes *seen = &stats->seen;
	uint64_t average_ns = stats_average_ns(stats);

	if (stats->summed || !(stats->sampled || stats->carried_over))
		return;
	seen->min_ns = MIN(seen->min_ns, average_ns);
	seen->max_ns = MAX(seen->max_ns, average_ns);
	/* The longest may have begun in an earlier window, and so exceed the total. */
	if (stats->carried_over)
		return;
	seen->max_ns = MIN(seen->max_ns, stats->total_ns);
	if (stats->count <= 1)
		seen->min_ns = seen->max_ns;
}

uint64_t stats_percentile_ns(const struct stats *stats, double fraction)
{
	double estimate_ns = (double)histogram_percentile(&stats->histogram, fraction);
	double total_ns = (double)stats->total_ns,
	       waits = (double)(stats->count + stats->carried_over);
	double above = waits * (1 - fraction), whole_above = above - (double)stats->carried_over;

	/* Those above it that lie wholly in the window cannot come to more than the total. */
	if (stats->sampled && whole_above > 0)
		estimate_ns = MIN(estimate_ns, total_ns / whole_above);
	/* Nor can all of the waits come to less. */
	if (stats->sampled && waits > 0)
		estimate_ns = MAX(estimate_ns, (total_ns - above * (double)stats->seen.max_ns) /
						       (waits - above));
	return CLAMP((uint64_t)MIN(estimate_ns + 0.5, (double)INT64_MAX), stats->seen.min_ns,
		     stats->seen.max_ns);
}

size_t stats_bytes(const struct stats *stats)
{
	return sizeof(*stats) + histogram_bytes(&stats->histogram) +
	       (stats->own ? stats->own_type->size : 0);
}

void stats_free(struct stats *stats)
{
	histogram_free(&stats->histogram);
	free(stats->own);
	stats->own = NULL;
}

void stats_add_long_waits(const struct stats *stats, uint64_t least_ns, struct long_waits *sum)
{
	struct long_waits found = { 0 };

	for (uint32_t i = 0; i < stats->histogram.count; i++) {
		double mean_ns = stats->histogram.bins[i].mean_ns;

		if (mean_ns < (double)least_ns)
			continue;
		found.count += stats->histogram.bins[i].weight;
		found.total_ns += stats->histogram.bins[i].weight * mean_ns;
	}
	if (!found.count && (stats->open || stats->carried_over) && stats->total_ns >= least_ns)
		found = (struct long_waits){ .count = 1, .total_ns = (double)stats->total_ns };
	sum->count += found.count;
	sum->total_ns += MIN(found.total_ns, (double)stats->total_ns);
}
