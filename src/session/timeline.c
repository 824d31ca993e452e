/* The part of a session that cuts the screen's history into slices, and gives each its load. */
#include "base/units.h"
#include "session/state.h"

#define RECORDING_SLICES 120

size_t timeline_find(const timeline *slices, uint64_t time_ns)
{
	return MAX(vector_count_up_to(slices, time_ns - !!time_ns), 1) - 1;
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

const timeline *session_timeline(const struct session *session)
{
	return &session->slices;
}

void session_add_slice(struct session *session)
{
	struct window window = { .start_ns = session->previous_time_ns,
				 .end_ns = session->time_ns };

	if (!session->request->batch && window_length_ns(window))
		vector_push(&session->slices, (struct slice){ .window = window });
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

void session_measure_slices(struct session *session)
{
	vector_for_each(slice, &session->slices) {
		if (slice->is_final)
			continue;
		for (size_t i = 0; i < VIEW_COUNT; i++) {
			struct weighing weighing = { .load = views[i]->load };

			if (session_view_runs(session, views[i]))
				history_estimate(history_of(session, views[i]), slice->window,
						 &(struct estimator){ .visit = add_load,
								      .context = &weighing,
								      .ignored_fields = BY_TID |
											BY_PID |
											BY_ADDRESS,
								      .histogram_limit = 1 });
			slice->peaks[i] =
				(double)weighing.sum / (double)window_length_ns(slice->window);
		}
		slice->is_final = session_is_resolved(session) ||
				  session->time_ns - slice->window.end_ns > 3 * NS_PER_SECOND;
	}
}

void session_reset(struct session *session)
{
	session_tick(session, TICK_ROUTINE);
	session_forget(session, (struct window){ .end_ns = session->time_ns });
	session->slices.count = 0;
}

bool session_play_in_slices(struct session *session, struct error *error)
{
	struct window extent = session->extent;
	uint64_t step_ns = session->request->interval_ns;

	step_ns = MAX(step_ns, MAX(window_length_ns(extent) / RECORDING_SLICES + 1, NS_PER_MS));
	/* The time that perf has summed belongs to no part of the file. */
	if (session->recording->has_sums)
		step_ns = window_length_ns(extent);
	while (session->time_ns < extent.end_ns) {
		if (!session_play(session,
				  session->time_ns + MIN(step_ns, extent.end_ns - session->time_ns),
				  error))
			return false;
		session_add_slice(session);
		session_measure_slices(session);
		session_join_played_slices(session);
	}
	return true;
}
