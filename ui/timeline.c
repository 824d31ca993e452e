/* The strip that shows each view's load over the run, and the moves of the window along it. */
#include "ui/timeline.h"

#include <inttypes.h>

#include "ui/moments.h"

#define TALL_SCREEN 40
#define NAME_WIDTH 8
#define TIME_WIDTH 7
#define PEAK_WIDTH 17

static void place_window(struct ui *ui, uint64_t end_ns)
{
	const timeline *slices = session_timeline(ui->session);
	uint64_t length_ns = MAX(ui->length_ns, ui->line->interval_ns);

	ui->window = slices->count
			     ? timeline_window(slices, timeline_find(slices, end_ns), length_ns)
			     : (struct window){ .start_ns = end_ns, .end_ns = end_ns };
	ui->table_is_stale = true;
}

void timeline_follow(struct ui *ui)
{
	if (!ui->is_paused)
		place_window(ui, ui->latest_ns);
}

/* A window of everything has nowhere to move to. */
void timeline_go_to(struct ui *ui, uint64_t time_ns)
{
	if (ui->length_ns == WHOLE_RUN)
		ui->length_ns = ONE_TICK;
	ui->is_paused = true;
	place_window(ui, MIN(time_ns, ui->latest_ns));
}

void timeline_step(struct ui *ui, bool is_forward)
{
	const timeline *slices = session_timeline(ui->session);

	if (!slices->count)
		return;

	size_t last = timeline_find(slices, ui->window.end_ns);

	if (!is_forward) {
		if (last && ui->length_ns != WHOLE_RUN)
			last--;
		timeline_go_to(ui, slices->items[last].window.end_ns);
	} else if (ui->window.end_ns < ui->latest_ns) {
		timeline_go_to(ui, ui->window.end_ns + 1);
	}
	if (is_forward && ui->window.end_ns >= ui->latest_ns) {
		ui->is_paused = false;
		timeline_follow(ui);
	}
}

void timeline_seek_peak(struct ui *ui, bool is_forward)
{
	size_t view = view_index(ui->view);
	const struct slice *highest = NULL;

	vector_for_each(slice, session_timeline(ui->session)) {
		uint64_t end_ns = slice->window.end_ns;
		bool is_ahead = is_forward ? end_ns > ui->window.end_ns
					   : end_ns < ui->window.end_ns || !ui->is_paused;

		if ((is_ahead || ui->length_ns == WHOLE_RUN) &&
		    slice->peaks[view] > (highest ? highest->peaks[view] : 0))
			highest = slice;
	}
	if (highest)
		timeline_go_to(ui, highest->window.end_ns);
	else
		ui_notify(ui, NOTICE_WARNING, "This view has no load %s the window",
			  is_forward ? "after" : "before");
}

void timeline_next_length(struct ui *ui)
{
	static const struct {
		uint64_t ns;
		const char *name;
	} lengths[] = { { ONE_TICK, "one refresh" },
			{ 10 * NS_PER_SECOND, "10 s" },
			{ 60 * NS_PER_SECOND, "1 min" },
			{ WHOLE_RUN, "everything" } };
	size_t next = 0;

	while (next < ARRAY_SIZE(lengths) && lengths[next].ns <= ui->length_ns)
		next++;
	next %= ARRAY_SIZE(lengths);
	ui->length_ns = lengths[next].ns;
	if (ui->length_ns == WHOLE_RUN && ui->ended)
		ui->is_paused = false;
	place_window(ui, ui->is_paused ? ui->window.end_ns : ui->latest_ns);
	ui_notify(ui, NOTICE_GOOD, "Window: %s", lengths[next].name);
}

/* It fits in TIME_WIDTH. */
static struct short_text describe_time_in_store(const struct ui *ui, uint64_t time_ns)
{
	struct wall_range whole = dataset_wall_range(ui->dataset, ui->dataset->extent);

	return format_wall_time(dataset_wall_ns(ui->dataset, time_ns),
				whole.until_ns > whole.since_ns + NS_PER_DAY ? "%b %d" : "%H:%M");
}

struct short_text timeline_describe(const struct ui *ui, uint64_t time_ns)
{
	if (ui->dataset->store)
		return describe_time_in_store(ui, time_ns);

	bool is_live = !ui->line->input;
	uint64_t ns = is_live ? ui->latest_ns - MIN(ui->latest_ns, time_ns)
			      : time_ns - MIN(time_ns, ui->dataset->extent.start_ns);
	uint64_t seconds = (ns + NS_PER_SECOND / 2) / NS_PER_SECOND;
	const char *sign = is_live && ns > ZERO_AGE_NS ? "-" : "";
	int decimals = is_live ? 0 : 1;
	struct short_text text;

	if (seconds < 10)
		decimals++;
	if (is_live && !ns)
		text = short_text_printf("%s", ui->ended ? "end" : "now");
	else if (seconds >= 3600)
		text = short_text_printf("%s%" PRIu64 "h%02" PRIu64 "m", sign, seconds / 3600,
					 seconds / 60 % 60);
	else if (seconds >= 100)
		text = short_text_printf("%s%" PRIu64 "m%02" PRIu64 "s", sign, seconds / 60,
					 seconds % 60);
	else
		text = short_text_printf("%s%.*f s", sign, decimals, (double)ns / NS_PER_SECOND);
	return text;
}

static bool has_strip(const struct ui *ui, const struct view *view, bool shows_all)
{
	return (shows_all || view == ui->view) && dataset_view_runs(ui->dataset, view);
}

int timeline_height(const struct ui *ui, int screen_height)
{
	int height = 0;

	for (size_t i = 0; i < view_count; i++) {
		if (has_strip(ui, views[i], screen_height >= TALL_SCREEN))
			height++;
	}
	if (screen_height < 12)
		return 0;
	/* Several strips have a title. */
	return height > 1 ? height + 1 : height;
}

static double highest_in(const timeline *slices, struct part part, size_t view)
{
	double peak = 0;

	for (size_t i = part.first; i < part.end; i++)
		peak = MAX(peak, slices->items[i].peaks[view]);
	return peak;
}

static void draw_peak(struct pen *pen, const struct view *view, double peak)
{
	scoped_buffer struct buffer text = { 0 };

	buffer_puts(&text, "peak ");
	timeline_describe_load(view, peak, &text);
	pen_cell(pen, STYLE_PLAIN, buffer_text(&text), pen_room(pen), ALIGN_RIGHT);
}

/* Live, it grows from the right. A recording has the whole width. */
static void draw_strip(struct ui *ui, struct pen pen, const struct view *view, double tallest,
		       const bool *is_marked)
{
	const timeline *slices = session_timeline(ui->session);
	size_t count = timeline_find(slices, ui->latest_ns) + 1, index = view_index(view);
	int room = pen_room(&pen) - NAME_WIDTH - 2 * (TIME_WIDTH + 1) - PEAK_WIDTH;
	bool has_labels = room >= 16;
	int width = has_labels ? room : pen_room(&pen);
	double peak = highest_in(slices, (struct part){ .end = count }, index);
	struct pen start = pen;

	width = ui->line->input ? width : (int)MIN((size_t)width, count);
	if (has_labels) {
		pen_cell(&pen, view == ui->view ? STYLE_STRONG : STYLE_FAINT, view->name,
			 NAME_WIDTH, ALIGN_LEFT);
		ui_add_zone(ui, start, &pen, ZONE_KEY, '1' + index);
		pen_cell(&pen, STYLE_FAINT,
			 timeline_describe(ui, slices->items[0].window.start_ns).text,
			 TIME_WIDTH + room - width, ALIGN_RIGHT);
		pen_write(&pen, STYLE_PLAIN, " ");
	}
	for (int column = 0; column < width; column++) {
		struct part part = part_of(count, column, width);
		bool is_in_window = slices->items[part.first].window.start_ns < ui->window.end_ns &&
				    slices->items[part.end - 1].window.end_ns > ui->window.start_ns;
		double load = highest_in(slices, part, index);
		size_t highest = part.end - 1;

		while (slices->items[highest].peaks[index] < load)
			highest--;
		start = pen;
		if (view == ui->view && memchr(is_marked + part.first, true, part.end - part.first))
			pen_write(&pen, is_in_window ? STYLE_WARNING : STYLE_CAUTION, "!");
		else
			pen_write(&pen, is_in_window ? STYLE_MARKED : STYLE_FAINT,
				  bar_symbol(peak > 0 ? tallest * load / peak : 0, 0, 1, true));
		ui_add_zone(ui, start, &pen, ZONE_SLICE, slices->items[highest].window.end_ns);
	}
	if (!has_labels)
		return;
	pen_write(&pen, STYLE_PLAIN, " ");
	pen_cell(&pen, STYLE_FAINT, timeline_describe(ui, ui->latest_ns).text, TIME_WIDTH,
		 ALIGN_LEFT);
	draw_peak(&pen, view, peak);
}

void timeline_draw(struct ui *ui, struct area area)
{
	bool shows_all = area.height == timeline_height(ui, TALL_SCREEN);
	/* Bars must not touch the strip above. */
	double tallest = area.height > 1 ? 0.75 : 1;
	int line = 0;

	if (area.height > 1)
		area = draw_title(area, "timeline", NULL);
	if (!session_timeline(ui->session)->count)
		return;

	scoped_free bool *is_marked = must_zalloc(session_timeline(ui->session)->count);

	moments_mark_slices(ui, is_marked);
	for (size_t i = 0; i < view_count; i++) {
		if (has_strip(ui, views[i], shows_all))
			draw_strip(ui, pen_at(area, line++), views[i], tallest, is_marked);
	}
}
