/* Runs a session for each side of a comparison. */
#include "session/compare.h"

#include "recording/recording.h"
#include "session/session.h"

/* Shorter ones are too much alike to tell of the noise. */
#define SHORTEST_INTERVAL_NS (200 * NS_PER_MS)

/* Its line and display borrow from the user's, but for the list of views. */
struct played_side {
	struct command_line line;
	struct display display;
	struct session *session;
};

static bool open_side(struct played_side *played, const struct command_line *line,
		      const struct display *display, enum side side, struct error *error)
{
	played->line = *line;
	played->line.input = line->diff.sides[side].input;
	played->line.times = line->diff.sides[side].times;
	/* As for the screen, all of each view is played, whatever is then asked of it. */
	played->line.batch = false;
	played->line.interval_ns = 0;
	played->line.idle = line->idle == IDLE_SHOW ? IDLE_SHOW : IDLE_HIDE;
	played->display = *display;
	played->display.views = (view_list){ 0 };
	vector_for_each(view, &display->views)
		vector_push(&played->display.views, *view);
	played->session = session_create(&played->line, &played->display, error);
	return played->session;
}

/* A recording's ticks cannot be divided, and its last may be very short. */
static bool play_in_intervals(struct session *session, window_list *intervals, struct error *error)
{
	struct dataset *dataset = session_dataset(session);
	struct window whole = dataset->extent;
	uint64_t count =
		CLAMP(window_length_ns(whole) / SHORTEST_INTERVAL_NS, 1, INTERVAL_LIMIT_OF_SIDE);

	if (dataset->recording && dataset->recording->input.has_sums)
		count = 1;

	uint64_t step_ns = window_length_ns(whole) / count + 1;

	while (dataset->time_ns < whole.end_ns) {
		if (!session_play(session, MIN(dataset->time_ns + step_ns, whole.end_ns), error))
			return false;

		struct window played = { dataset->previous_time_ns, dataset->time_ns };
		struct window *last =
			intervals->count ? &intervals->items[intervals->count - 1] : NULL;

		if (last && (intervals->count == count || window_length_ns(*last) < step_ns / 2 ||
			     window_length_ns(played) < step_ns / 2))
			last->end_ns = played.end_ns;
		else
			vector_push(intervals, played);
	}
	return true;
}

static char *name_side(const struct command_line *line, const struct dataset *dataset)
{
	struct wall_range times = dataset_wall_range(dataset, dataset->extent);

	if (!time_range_is_given(line->times) && !dataset->store)
		return must_strdup(line->input);
	return must_asprintf("%s from %s to %s", line->input,
			     format_time_of_day(times.since_ns).text,
			     format_time_of_day(times.until_ns).text);
}

static void note_overlap(struct comparison *comparison, const struct command_line *line,
			 const struct compared_side sides[SIDES])
{
	struct wall_range a =
		dataset_wall_range(sides[BEFORE].dataset, sides[BEFORE].dataset->extent);
	struct wall_range b =
		dataset_wall_range(sides[AFTER].dataset, sides[AFTER].dataset->extent);
	uint64_t shared_ns = window_overlap_ns((struct window){ a.since_ns, a.until_ns },
					       (struct window){ b.since_ns, b.until_ns });

	if (!strcmp(line->diff.sides[BEFORE].input, line->diff.sides[AFTER].input) &&
	    shared_ns > MIN(a.until_ns - a.since_ns, b.until_ns - b.since_ns) / 4)
		vector_push(&comparison->notes, must_asprintf("The two times have %s in common.",
							      format_period(shared_ns).text));
}

bool compare_sides(const struct command_line *line, const struct display *display,
		   struct comparison *comparison, struct error *error)
{
	struct played_side played[SIDES] = { 0 };
	struct compared_side sides[SIDES] = { 0 };
	bool is_played = true;

	for (enum side side = 0; side < SIDES && is_played; side++) {
		is_played = open_side(&played[side], line, display, side, error) &&
			    play_in_intervals(played[side].session, &sides[side].intervals, error);
		if (!is_played)
			break;
		sides[side].dataset = session_dataset(played[side].session);
		if (sides[side].dataset->recording && !time_range_is_given(played[side].line.times))
			sides[side].whole_run = sides[side].dataset->recording->whole_run;
		sides[side].display = &played[side].display;
		comparison->names[side] = name_side(&played[side].line, sides[side].dataset);
	}
	if (is_played) {
		note_overlap(comparison, line, sides);
		comparison_make(comparison, sides);
	}
	for (enum side side = 0; side < SIDES; side++) {
		if (played[side].session) {
			session_print_warnings(played[side].session);
			session_destroy(played[side].session);
		}
		vector_free(&played[side].display.views);
		vector_free(&sides[side].intervals);
	}
	if (is_played && !comparison->views.count)
		return fail(error, "%.200s and %.200s have no view in common",
			    comparison->names[BEFORE], comparison->names[AFTER]);
	return is_played;
}
