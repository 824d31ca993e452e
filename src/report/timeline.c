/* Cuts a history into slices, and gives each its load. */
#include "report/timeline.h"

#include "base/units.h"

/* After this long, a slice keeps its load even if some stacks still have no names. */
#define PATIENCE_NS (3 * NS_PER_SECOND)

size_t timeline_find(const timeline *slices, uint64_t time_ns)
{
	/* A slice holds the time at which it ends, and not that at which it starts. */
	size_t begun = vector_count_up_to(slices, time_ns ? time_ns - 1 : 0);

	return begun ? begun - 1 : 0;
}

struct window timeline_window(const timeline *slices, size_t last, uint64_t length_ns)
{
	struct window window = slices->items[last].window;

	/* Ticks are never quite even, so a slice is in if most of it is. */
	while (last--) {
		struct window earlier = slices->items[last].window;

		if (window.end_ns - earlier.end_ns + window_length_ns(earlier) / 2 > length_ns)
			break;
		window.start_ns = earlier.start_ns;
	}
	return window;
}

void timeline_add(timeline *slices, const struct dataset *dataset)
{
	struct window window = { .start_ns = dataset->previous_time_ns,
				 .end_ns = dataset->time_ns };

	if (window_length_ns(window))
		vector_push(slices, (struct slice){ .window = window });
}

void timeline_describe_load(const struct view *view, double load, struct buffer *out)
{
	if (view->describe_load)
		view->describe_load(load, out);
	else if (view->count_unit)
		buffer_printf(out, "%.0f/s", load * NS_PER_SECOND);
	else if (load < 0.1)
		buffer_printf(out, "%s/s", format_duration((uint64_t)(load * NS_PER_SECOND)).text);
	else if (load < 1)
		buffer_printf(out, "%.2f threads", load);
	else if (load < 10)
		buffer_printf(out, "%.1f threads", load);
	else
		buffer_printf(out, "%.0f threads", load);
}

/* Views that read the same history are weighed in one walk of it. */
struct weighing {
	entry_measure *loads[VIEW_LIMIT]; /* by view; NULL for those of other histories */
	uint64_t sums[VIEW_LIMIT];
};

static void add_loads(void *context, const struct key *key, const struct stats *stats)
{
	struct weighing *weighing = context;

	for (size_t i = 0; i < view_count; i++)
		weighing->sums[i] += weighing->loads[i] ? weighing->loads[i](key, stats) : 0;
}

static void measure_slice(struct slice *slice, const struct dataset *dataset)
{
	struct weighing weighing = { 0 };
	bool is_weighed[VIEW_LIMIT] = { 0 };

	for (size_t first = 0; first < view_count; first++) {
		if (is_weighed[first] || !dataset_view_runs(dataset, views[first]))
			continue;

		const struct history *history = dataset_history(dataset, views[first]);

		for (size_t i = 0; i < view_count; i++) {
			weighing.loads[i] = NULL;
			if (!dataset_view_runs(dataset, views[i]) ||
			    dataset_history(dataset, views[i]) != history)
				continue;
			weighing.loads[i] = views[i]->load ? views[i]->load : view_weight(views[i]);
			is_weighed[i] = true;
		}
		/* Only the sums matter, which saves the estimator most of its work. */
		history_estimate(
			history, slice->window,
			&(struct estimator){ .visit = add_loads,
					     .context = &weighing,
					     .ignored_fields = BY_TID | BY_PID | BY_ADDRESS,
					     .histogram_limit = 1 });
	}
	for (size_t i = 0; i < view_count; i++)
		slice->peaks[i] =
			(double)weighing.sums[i] / (double)window_length_ns(slice->window);
}

void timeline_measure(timeline *slices, const struct dataset *dataset, bool is_resolved)
{
	vector_for_each(slice, slices) {
		if (slice->is_final)
			continue;
		measure_slice(slice, dataset);
		slice->is_final =
			is_resolved || dataset->time_ns - slice->window.end_ns > PATIENCE_NS;
	}
}
