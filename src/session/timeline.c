/* Cuts the screen's history into slices, and gives each its load. */
#include "session/timeline.h"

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

struct weighing {
	entry_measure *load;
	uint64_t sum;
};

static void add_load(void *context, const struct key *key, const struct stats *stats)
{
	struct weighing *weighing = context;

	weighing->sum += weighing->load(key, stats);
}

static double load_per_ns(const struct dataset *dataset, const struct view *view,
			  struct window window)
{
	struct weighing weighing = { .load = view->load ? view->load : view_weight(view) };
	/* Only the sum matters, which saves the estimator most of its work. */
	struct estimator estimator = { .visit = add_load,
				       .context = &weighing,
				       .ignored_fields = BY_TID | BY_PID | BY_ADDRESS,
				       .histogram_limit = 1 };

	if (dataset_view_runs(dataset, view))
		history_estimate(dataset_history(dataset, view), window, &estimator);
	return (double)weighing.sum / (double)window_length_ns(window);
}

void timeline_measure(timeline *slices, const struct dataset *dataset, bool is_resolved)
{
	vector_for_each(slice, slices) {
		if (slice->is_final)
			continue;
		for (size_t i = 0; i < view_count; i++)
			slice->peaks[i] = load_per_ns(dataset, views[i], slice->window);
		slice->is_final =
			is_resolved || dataset->time_ns - slice->window.end_ns > PATIENCE_NS;
	}
}
