/* Reads the governor's figures. */
#include "report/cost.h"

#include <sys/sysinfo.h>

#include "dataset/sources.h"

/* A promise is rounded up to this. */
#define PROMISE_STEP_NS (100 * NS_PER_MS)

struct cost_reader cost_reader_start(const struct dataset *dataset)
{
	return (struct cost_reader){ .time_ns = dataset->time_ns,
				     .spent_ns = dataset->ctx->governor.spent_ns };
}

static bool uses_perf_events(const struct dataset *dataset)
{
	for (size_t i = 0; i < view_count; i++) {
		if (dataset->views[i].source && !sources_use_bpf(dataset, views[i]))
			return true;
	}
	return false;
}

struct cost cost_reader_take(struct cost_reader *reader, const struct dataset *dataset)
{
	struct cost_reader before = *reader;

	if (!dataset_is_live(dataset))
		return (struct cost){ 0 };
	*reader = cost_reader_start(dataset);
	return (struct cost){ .percent = 100 * (double)(reader->spent_ns - before.spent_ns) /
					 (double)MAX(reader->time_ns - before.time_ns, 1) /
					 get_nprocs(),
			      .accuracy =
				      uses_perf_events(dataset) ? COST_AT_LEAST : COST_ESTIMATED };
}

struct traced_share traced_share_of(const struct dataset *dataset, struct window window)
{
	uint64_t untraced_ns = 0, gap_ns = 0;

	for (size_t i = 0; i < view_count; i++) {
		struct losses losses = { 0 };

		vector_for_each(tick, &dataset->views[i].aggregator.history.ticks) {
			if (tick_lies_within(tick, window))
				losses_add(&losses, &tick->losses);
		}
		untraced_ns = MAX(untraced_ns, losses.untraced_ns);
		gap_ns = MAX(gap_ns, losses.longest_gap_ns);
	}
	if (gap_ns)
		gap_ns = MAX((gap_ns / PROMISE_STEP_NS + 1) * PROMISE_STEP_NS, PROMISED_WAIT_NS);
	return (struct traced_share){
		.percent = MAX(100 - 100 * (double)untraced_ns /
					       (double)MAX(window_length_ns(window), 1),
			       0),
		.untraced_ns = untraced_ns,
		.promised_wait_ns = gap_ns,
	};
}

void traced_share_describe(struct traced_share share, struct buffer *out)
{
	buffer_printf(out, "Traced for %.1f%% of the time, so ~ marks more estimates.",
		      share.percent);
	if (share.promised_wait_ns)
		buffer_printf(out, " No wait of %s or more was missed.",
			      format_round_duration(share.promised_wait_ns).text);
}
