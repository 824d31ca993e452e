/* The figures of a set of waits or runs. */
#include "table/stats.h"

#include "base/memory.h"
#include "table/access.h"

void extremes_merge(struct extremes *extremes, const struct extremes *other)
{
	if (other->min_ns && (!extremes->min_ns || other->min_ns < extremes->min_ns))
		extremes->min_ns = other->min_ns;
	if (other->max_ns > extremes->max_ns) {
		extremes->max_ns = other->max_ns;
		extremes->max_start_ns = other->max_start_ns;
		extremes->max_is_early = other->max_is_early;
	}
}

void tally_observe(struct tally *tally, uint64_t start_ns, uint64_t duration_ns, bool early,
		   double weight)
{
	extremes_merge(&tally->seen, &(struct extremes){ .min_ns = duration_ns,
							 .max_ns = duration_ns,
							 .max_start_ns = start_ns,
							 .max_is_early = early });
	histogram_add(&tally->histogram, duration_ns, weight);
}

static void note_longest_delay(struct tally *tally, uint64_t start_ns, uint64_t delay_ns)
{
	if (delay_ns > tally->delay_max_ns) {
		tally->delay_max_ns = delay_ns;
		tally->delay_max_start_ns = start_ns;
	}
}

void tally_add_delay(struct tally *tally, uint64_t start_ns, uint64_t delay_ns)
{
	tally->delay_count++;
	tally->delay_total_ns += delay_ns;
	note_longest_delay(tally, start_ns, delay_ns);
}

void tally_add_run(struct tally *tally, struct run_times run)
{
	uint64_t own_ns = run.on_cpu_ns - MIN(run.interrupted_ns, run.on_cpu_ns);
	uint64_t stolen_ns = MIN(run.stolen_ns, own_ns);

	tally->total_ns += run.on_cpu_ns;
	tally->runnable_ns += stolen_ns;
	tally->self_ns += own_ns - stolen_ns;
}

struct run_times tally_run(const struct tally *tally)
{
	uint64_t taken_ns = tally->total_ns - MIN(tally->self_ns, tally->total_ns);
	uint64_t stolen_ns = MIN(tally->runnable_ns, taken_ns);

	return (struct run_times){ .on_cpu_ns = tally->total_ns,
				   .interrupted_ns = taken_ns - stolen_ns,
				   .stolen_ns = stolen_ns };
}

void tally_merge(struct tally *tally, const struct tally *other)
{
	tally->count += other->count;
	tally->carried += other->carried;
	tally->open += other->open;
	tally->total_ns += other->total_ns;
	tally->runnable_ns += other->runnable_ns;
	extremes_merge(&tally->seen, &other->seen);
	extremes_merge(&tally->counted, &other->counted);
	histogram_merge(&tally->histogram, &other->histogram);
	tally->sites |= other->sites;
	tally->sequence = MAX(tally->sequence, other->sequence);
	tally->sampled |= other->sampled;
	tally->summed |= other->summed;
	tally->lacks_self |= other->lacks_self;
	if (other->memory && !tally->memory)
		tally->memory = must_zalloc(MEMORY_COUNTERS * sizeof(uint64_t));
	if (other->memory)
		memory_counters_merge(tally->memory, other->memory);
	tally->self_ns += other->self_ns;
	tally->handled += other->handled;
	tally->delay_count += other->delay_count;
	tally->delay_total_ns += other->delay_total_ns;
	note_longest_delay(tally, other->delay_max_start_ns, other->delay_max_ns);
}

uint64_t tally_average_ns(const struct tally *tally)
{
	return tally->total_ns / MAX(tally->count + tally->carried, 1);
}

void tally_reconcile(struct tally *tally)
{
	struct extremes *seen = &tally->seen;
	uint64_t average_ns = tally_average_ns(tally);

	if (tally->summed || !(tally->sampled || tally->carried))
		return;
	seen->min_ns = MIN(seen->min_ns, average_ns);
	seen->max_ns = MAX(seen->max_ns, average_ns);
	/* The longest may have begun in an earlier window, and is then given at its whole length.
	 */
	if (tally->carried)
		return;
	seen->max_ns = MIN(seen->max_ns, tally->total_ns);
	if (tally->count <= 1)
		seen->min_ns = seen->max_ns;
}

uint64_t tally_percentile_ns(const struct tally *tally, double fraction)
{
	double estimate_ns = (double)histogram_percentile(&tally->histogram, fraction);
	double total_ns = (double)tally->total_ns, waits = (double)(tally->count + tally->carried);
	double above = waits * (1 - fraction), whole_above = above - (double)tally->carried;

	/* Those above it that lie wholly in the window cannot come to more than the total. */
	if (tally->sampled && whole_above > 0)
		estimate_ns = MIN(estimate_ns, total_ns / whole_above);
	/* Nor can all of the waits come to less. */
	if (tally->sampled && waits > 0)
		estimate_ns = MAX(estimate_ns, (total_ns - above * (double)tally->seen.max_ns) /
						       (waits - above));
	return CLAMP((uint64_t)MIN(estimate_ns + 0.5, (double)INT64_MAX), tally->seen.min_ns,
		     tally->seen.max_ns);
}

size_t tally_bytes(const struct tally *tally)
{
	return sizeof(*tally) + histogram_bytes(&tally->histogram) +
	       (tally->memory ? MEMORY_COUNTERS * sizeof(uint64_t) : 0);
}

void tally_free(struct tally *tally)
{
	histogram_free(&tally->histogram);
	free(tally->memory);
	tally->memory = NULL;
}
