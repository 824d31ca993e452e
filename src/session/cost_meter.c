/* Measures what pxtop costs. */
#include "session/cost_meter.h"

#include <bpf/bpf.h>

#include "base/units.h"
#include "dataset/sources.h"

#define SAMPLE_NS (100 * NS_PER_MS)
/* No whole number of seconds, so that samples do not keep in step with a periodic load. */
#define PAUSE_NS (2030 * NS_PER_MS)

struct hooks {
	bool has_bpf, has_perf_events;
	uint64_t run_time_ns; /* of the BPF programs, while they were being timed */
};

static struct hooks read_hooks(const struct dataset *dataset)
{
	struct hooks hooks = { .run_time_ns =
				       target_marker_hook_time_ns(dataset->ctx->target_marker) };

	for (size_t i = 0; i < view_count; i++) {
		const struct source *source = dataset->views[i].source;

		if (sources_use_bpf(dataset, views[i]))
			hooks.has_bpf = true;
		else if (source)
			hooks.has_perf_events = true;
		if (source && source->type->hook_time_ns)
			hooks.run_time_ns += source->type->hook_time_ns(source);
	}
	return hooks;
}

static double percent_of(uint64_t part_ns, uint64_t whole_ns)
{
	return 100.0 * (double)part_ns / (double)MAX(whole_ns, 1);
}

void cost_meter_start(struct cost_meter *meter, const struct dataset *dataset)
{
	uint64_t now = now_ns();

	*meter = (struct cost_meter){ .dataset = dataset,
				      .read_at_ns = now,
				      .threads_ns = own_cpu_ns(),
				      .due_ns = dataset->recording ? 0 : now,
				      .statistics_fd = -1 };
}

/* It needs CAP_SYS_ADMIN. */
static void begin_sample(struct cost_meter *meter)
{
	if (read_hooks(meter->dataset).has_bpf)
		meter->statistics_fd = bpf_enable_stats(BPF_STATS_RUN_TIME);
	meter->hooks_ns = read_hooks(meter->dataset).run_time_ns;
	meter->sampled_from_ns = now_ns();
	meter->due_ns = meter->sampled_from_ns + (meter->statistics_fd < 0 ? PAUSE_NS : SAMPLE_NS);
}

static void end_sample(struct cost_meter *meter)
{
	uint64_t hooks_ns = read_hooks(meter->dataset).run_time_ns, now = now_ns();

	close_fd(&meter->statistics_fd);
	/* The programs' counts go with them, when capture ends. */
	hooks_ns -= MIN(hooks_ns, meter->hooks_ns);
	meter->hooks_percent = percent_of(hooks_ns, now - meter->sampled_from_ns);
	meter->has_sample = true;
	meter->due_ns = now + PAUSE_NS;
}

void cost_meter_step(struct cost_meter *meter)
{
	if (!meter->due_ns || now_ns() < meter->due_ns)
		return;
	if (meter->statistics_fd < 0)
		begin_sample(meter);
	else
		end_sample(meter);
}

struct cost cost_meter_read(struct cost_meter *meter)
{
	struct hooks hooks = read_hooks(meter->dataset);
	uint64_t now = now_ns(), threads_ns = own_cpu_ns();
	struct cost cost = { .percent = percent_of(threads_ns - meter->threads_ns,
						   now - meter->read_at_ns) };

	meter->read_at_ns = now;
	meter->threads_ns = threads_ns;
	if (hooks.has_bpf) {
		cost.percent += meter->hooks_percent;
		cost.accuracy = meter->has_sample ? COST_ESTIMATED : COST_AT_LEAST;
	}
	if (hooks.has_perf_events)
		cost.accuracy = COST_AT_LEAST;
	return cost;
}

void cost_meter_stop(struct cost_meter *meter)
{
	close_fd(&meter->statistics_fd);
}
