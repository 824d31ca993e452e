/* Times the inspections, so that together they keep within a share of one CPU. */
#include "base/units.h"
#include "symbols/runtimes/runtimes.h"

/* A process that has had no stack for this long has hardly run, and so has not changed. */
#define QUIET_NS (5 * NS_PER_SECOND)
#define COST_DIVISOR 100

static uint64_t count_inspected(const struct runtimes *runtimes)
{
	uint64_t count = 0;

	map_for_each(struct process_runtimes, process, &runtimes->processes) {
		for_each_runtime(runtime, process) count += (*runtime)->due_ns > 0;
	}
	return count;
}

static void inspect(struct runtime *runtime, uint64_t inspected_count)
{
	const struct runtime_ops *ops = runtime->file->ops;
	uint64_t now = now_ns();

	if (runtime->ended_ns) {
		runtime->due_ns = 0;
		return;
	}
	remote_begin(&runtime->remote, now);
	runtime->remote.cost_ns = 0;

	bool has_wait = ops->inspect(runtime);
	/* What a first inspection reads only once says nothing of the next. */
	uint64_t cost_ns = MIN(runtime->remote.cost_ns, runtime->last_cost_ns);
	uint64_t period_ns =
		MAX(ops->inspection_period_ns, cost_ns * COST_DIVISOR * inspected_count);

	runtime->last_cost_ns = runtime->remote.cost_ns;

	/* A steady period could keep in step with the program's own. */
	runtime->due_ns =
		now + period_ns / 2 + hash_bytes(&now, sizeof(now), 0) % MAX(period_ns, 1);
	runtime->has_rested = !has_wait && runtime->used_ns + QUIET_NS < now;
	if (runtime->remote.gone_ns || runtime->is_disabled || runtime->has_rested)
		runtime->due_ns = 0;
}

void runtimes_inspect(struct runtimes *runtimes)
{
	if (!runtimes->due_ns || now_ns() < runtimes->due_ns)
		return;

	uint64_t count = count_inspected(runtimes), now = now_ns();

	runtimes->due_ns = 0;
	map_for_each(struct process_runtimes, process, &runtimes->processes) {
		for_each_runtime(runtime, process)
		{
			if (runtimes->layouts_fd < 0)
				(*runtime)->due_ns = 0;
			if ((*runtime)->due_ns && (*runtime)->due_ns <= now)
				inspect(*runtime, count);
			runtimes->due_ns = earlier_ns(runtimes->due_ns, (*runtime)->due_ns);
		}
	}
}
