/* Moves the window to the moments of dated findings. */
#include "ui/moments.h"

#include "ui/timeline.h"

/* A slice of a store that is longer is a sum, and the store may have the ticks. */
#define LONGEST_TICK_NS (5 * NS_PER_SECOND)
#define SURROUNDINGS_NS (30 * NS_PER_SECOND)

static struct window slices_around(const struct ui *ui, const struct occurrence *occurrence)
{
	const timeline *slices = session_timeline(ui->session);
	struct window own = occurrence_window(occurrence);
	size_t first = timeline_find(slices, MIN(own.start_ns + 1, ui->latest_ns));
	size_t last = timeline_find(slices, MIN(own.end_ns + 1, ui->latest_ns));

	return (struct window){ slices->items[first].window.start_ns,
				slices->items[MAX(first, last)].window.end_ns };
}

static void place_window(struct ui *ui, const struct occurrence *occurrence)
{
	timeline_go_to(ui, occurrence->time_ns);
	ui->window = slices_around(ui, occurrence);
}

void moments_go_to(struct ui *ui, const struct occurrence *occurrence)
{
	if (!session_timeline(ui->session)->count)
		return;
	place_window(ui, occurrence);
	if (!ui->dataset->store ||
	    window_length_ns(ui->window) <= occurrence->length_ns + LONGEST_TICK_NS)
		return;
	ui->deferred.zoom = (struct zoom){
		.times = { occurrence->wall_ns - SURROUNDINGS_NS,
			   occurrence->wall_ns + occurrence->length_ns + SURROUNDINGS_NS },
		.moment_wall_ns = occurrence->wall_ns,
	};
}

void moments_seek(struct ui *ui, bool is_forward)
{
	const struct occurrence *nearest = NULL;
	/* Unless the user has placed the window, all of them are there to go to. */
	uint64_t after_ns = ui->is_paused ? ui->window.end_ns : 0;
	uint64_t before_ns = ui->is_paused ? ui->window.start_ns : UINT64_MAX;

	vector_for_each(finding, &ui->dataset->findings.list) {
		vector_for_each(each, &finding->occurrences) {
			bool is_ahead =
				is_forward ? each->time_ns >= after_ns : each->time_ns < before_ns;

			if (is_ahead &&
			    (!nearest || (each->time_ns < nearest->time_ns) == is_forward))
				nearest = each;
		}
	}
	if (nearest)
		moments_go_to(ui, nearest);
	else
		ui_notify(ui, NOTICE_WARNING, "No stall is %s the window%s",
			  is_forward ? "after" : "before", ui->zooms.count ? ". Z zooms out" : "");
}

void moments_mark_slices(const struct ui *ui, bool *is_marked)
{
	const timeline *slices = session_timeline(ui->session);

	vector_for_each(finding, &ui->dataset->findings.list) {
		vector_for_each(each, &finding->occurrences)
			is_marked[timeline_find(slices, each->time_ns + 1)] = true;
	}
}

void moments_zoom_in(struct ui *ui)
{
	if (window_length_ns(ui->window) == window_length_ns(ui->dataset->extent))
		ui_notify(ui, NOTICE_WARNING, "First choose a time, with [ or the mouse");
	else
		ui->deferred.zoom.times = dataset_wall_range(ui->dataset, ui->window);
}

bool moments_zoom_out(struct ui *ui)
{
	if (!ui->zooms.count)
		return false;
	ui->deferred.zoom =
		(struct zoom){ .times = ui->zooms.items[ui->zooms.count - 1], .is_outward = true };
	return true;
}

void moments_zoom(struct ui *ui, struct zoom zoom)
{
	struct wall_range former = ui->dataset->wanted;
	struct error error;

	if (!session_play_time(ui->session, zoom.times, &error)) {
		ui_notify(ui, NOTICE_WARNING, "%s", error.message);
		return;
	}
	if (zoom.is_outward)
		ui->zooms.count--;
	else
		vector_push(&ui->zooms, former);
	ui->latest_ns = session_time_ns(ui->session);
	ui->length_ns = WHOLE_RUN;
	ui->is_paused = false;
	timeline_follow(ui);
	vector_for_each(finding, &ui->dataset->findings.list) {
		vector_for_each(each, &finding->occurrences) {
			if (each->wall_ns == zoom.moment_wall_ns)
				place_window(ui, each);
		}
	}
	if (!zoom.is_outward)
		ui_notify(ui, NOTICE_GOOD, "Zoomed in. Z zooms out");
}
