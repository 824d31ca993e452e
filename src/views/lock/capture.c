/* Joins the two sources of the lock view. */
#include "views/lock/capture.h"

#include <string.h>
#include <strings.h>

#include "bpf/lock_pairing.h"
#include "collect/bpf/collector.h"
#include "dataset/sources.h"
#include "views/list.h"
#include "views/lock/deadlock.h"
#include "views/lock/file_locks.h"

void lock_open_helpers(struct view_data *data)
{
	struct dataset *dataset = data->dataset;

	if (!sources_use_bpf(dataset, &lock_view) || dataset->ctx->options.perf_compatible)
		return;
	sources_open_helper(dataset, &offcpu_view, HELPER_PARTIAL);
	if (sources_use_bpf(dataset, &offcpu_view) && !dataset->ctx->options.omits_culprit_runs)
		sources_open_helper(dataset, &cpu_view, HELPER_PARTIAL);
}

void lock_connect(struct view_data *data)
{
	struct dataset *dataset = data->dataset;

	if (sources_use_bpf(dataset, &lock_view) && sources_use_bpf(dataset, &offcpu_view))
		dataset->ctx->locks = &data->aggregator;
	dataset->ctx->lock_threshold_ns = data->threshold_ns;
}

void lock_set_threshold(struct view_data *data, uint64_t threshold_ns)
{
	data->threshold_ns = threshold_ns;
	data->dataset->ctx->lock_threshold_ns = threshold_ns;
}

void lock_finish_tick(struct view_data *data)
{
	const struct view_data *offcpu = dataset_read(data->dataset, &offcpu_view);
	struct aggregator *locks = data->dataset->ctx->locks;

	if (!locks)
		return;
	file_locks_copy(locks, &offcpu->aggregator, &data->dataset->ctx->names);
	culprits_find_blocked_owners(&locks->history, &offcpu->aggregator.history);
	if (governor_scales(&data->dataset->ctx->governor, HOOKS_OF_SWITCHES))
		culprits_explain_ended_holds(&locks->history, &offcpu->aggregator.history,
					     locks->tick.start_ns);
	history_mark_deadlocks(&locks->history, data->dataset->time_ns);
	/* A collector that runs only for this view has no table of its own to show its losses. */
	if (offcpu->is_partial)
		locks->tick.losses.lost += offcpu->aggregator.tick.losses.lost;
}

static bool is_inner_lock(const char *name)
{
	for (size_t i = NAME_NONE + 1; i < LOCK_NAMES; i++) {
		if (!strcasecmp(name, inner_lock_names[i]))
			return true;
	}
	return false;
}

bool lock_check_names(const struct view_data *data, const struct selection *selection,
		      struct error *error)
{
	const struct context *ctx = data->dataset->ctx;
	bool shows_futexes = !selection->kinds || selection->kinds >> LOCK_FUTEX;

	/* Any name may be that of a futex. */
	if (ctx->locks && shows_futexes)
		return true;
	vector_for_each(name, &selection->names) {
		scoped_free char *symbol = must_asprintf("%.*s", (int)strcspn(*name, "+"), *name);

		if (!is_inner_lock(*name) && !kernel_symbols_has(ctx->kernel_symbols, symbol))
			return fail(
				error,
				"kallsyms has no lock '%s'. Global locks have names only "
				"with CONFIG_KALLSYMS_ALL=y; give an address from --group-by lock",
				*name);
	}
	return true;
}

/* perf lock reads the events. Owners and futexes are only in the ticks. */
uint32_t lock_recorded_as(struct view_data *data)
{
	if (data->dataset->ctx->options.perf_compatible)
		return RECORDED_AS_EVENTS;
	return RECORDED_AS_EVENTS | RECORDED_AS_TICKS;
}
