/* The selected row's histogram of lengths, and its trend. */
#include "ui/charts.h"

#include <math.h>
#include <string.h>

#include "ui/timeline.h"

#define DOUBLINGS 64
#define LEAST_DOUBLINGS 8

/* Bar 0 begins at the threshold, so that no bar lies on both sides of it. */
struct distribution {
	double weights[DOUBLINGS];
	double heaviest;
	double origin_ns;
	int lowest, count; /* the first bar's number, and how many there are */
};

static int bar_of(double origin_ns, double ns)
{
	return (int)floor(log2(MAX(ns, 1) / origin_ns));
}

static double bar_start_ns(const struct distribution *bars, int index)
{
	return ldexp(bars->origin_ns, bars->lowest + index);
}

static uint64_t threshold_of(const struct ui *ui)
{
	return view_has_threshold(ui->view) ? dataset_threshold(ui->dataset, ui->view).value : 0;
}

static bool has_lengths(const struct ui *ui, const struct row *row)
{
	return row && row->stats.histogram.count && !row->stats.summed && !ui->view->count_unit;
}

static struct distribution distribution_of(const struct histogram *histogram, uint64_t threshold_ns)
{
	struct distribution bars = { .origin_ns =
					     (double)(threshold_ns ? threshold_ns : NS_PER_MS) };
	int low = bar_of(bars.origin_ns, histogram->bins[0].mean_ns);
	int high = bar_of(bars.origin_ns, histogram->bins[histogram->count - 1].mean_ns);

	bars.lowest = threshold_ns ? MIN(low, -1) : low;
	bars.count = MIN((threshold_ns ? MAX(high, 0) : high) - bars.lowest + 1, DOUBLINGS);
	for (uint32_t i = 0; i < histogram->count; i++) {
		int index = bar_of(bars.origin_ns, histogram->bins[i].mean_ns) - bars.lowest;
		double *weight = &bars.weights[CLAMP(index, 0, bars.count - 1)];

		*weight += histogram->bins[i].weight;
		bars.heaviest = MAX(bars.heaviest, *weight);
	}
	return bars;
}

static struct short_text describe_ns(double ns)
{
	return format_duration(ns < 0x1p63 ? (uint64_t)ns : INT64_MAX);
}

static void draw_column(struct area area, int column, double fraction, enum style style)
{
	for (int level = 0; level < area.height; level++) {
		struct pen pen = pen_at(area, area.height - 1 - level);

		pen.x += column;
		pen_write(&pen, fraction > 0 ? style : STYLE_FAINT,
			  bar_symbol(fraction, level, area.height, false));
	}
}

/* The threshold's label wins over those of the two ends. */
static void draw_axis(struct pen pen, const struct distribution *bars, uint64_t threshold_ns)
{
	struct short_text low = describe_ns(bar_start_ns(bars, 0)),
			  high = describe_ns(bar_start_ns(bars, bars->count)),
			  marked = format_round_duration(threshold_ns);
	const char *mark = draw_symbol("▲", "^");
	struct pen left = pen, right = pen;

	if (threshold_ns) {
		int length = (int)strlen(marked.text);

		pen.x += (-bars->lowest * pen_room(&pen) + bars->count - 1) / bars->count;
		pen.x = MIN(pen.x, pen.end - 1);

		bool is_before = length >= pen_room(&pen);

		pen.x = MAX(pen.x - (is_before ? length : 0), left.x);
		left.end = pen.x - 1;
		pen_printf(&pen, STYLE_CAUTION, "%s%s", is_before ? marked.text : mark,
			   is_before ? mark : marked.text);
		right.x = pen.x + 1;
	}
	if ((int)strlen(low.text) <= pen_room(&left))
		pen_write(&left, STYLE_FAINT, low.text);
	pen_write_right(&right, STYLE_FAINT, high.text);
}

static void draw_histogram(const struct ui *ui, const struct row *row, struct area area)
{
	uint64_t threshold_ns = threshold_of(ui);
	scoped_free char *title = must_asprintf("durations (%s threshold)", draw_symbol("▲", "^"));

	area = draw_title(area, threshold_ns ? title : "durations", NULL);
	if (!has_lengths(ui, row))
		return;

	struct distribution bars = distribution_of(&row->stats.histogram, threshold_ns);

	bars.count = MAX(bars.count, LEAST_DOUBLINGS);
	draw_axis(pen_at(area, area.height - 1), &bars, threshold_ns);
	area.height--;
	for (int column = 0; column < area.width; column++) {
		struct part part = part_of((size_t)bars.count, column, area.width);
		bool is_past = threshold_ns && bars.lowest + (int)part.first >= 0;
		double weight = 0;

		for (size_t i = part.first; i < part.end; i++)
			weight = MAX(weight, bars.weights[i]);
		draw_column(area, column, weight / bars.heaviest,
			    is_past ? STYLE_CAUTION : STYLE_ACCENT);
	}
}

static double highest_rate(const trend *points, struct part part)
{
	double rate = 0;

	for (size_t i = part.first; i < part.end; i++)
		rate = MAX(rate, (double)points->items[i].amount * NS_PER_SECOND /
					 (double)window_length_ns(points->items[i].window));
	return rate;
}

static void draw_trend(const struct ui *ui, const struct row *row, struct area area)
{
	const trend *points = &ui->trend;
	bool is_known =
		row && points->count && !memcmp(&row->key, &ui->trend_key, sizeof(row->key));
	double peak = highest_rate(points, (struct part){ .end = points->count });
	scoped_buffer struct buffer title = { 0 };

	buffer_puts(&title, "trend");
	if (ui->view->words.trend_of)
		buffer_printf(&title, " of %s", ui->view->words.trend_of);
	if (is_known && ui->view->count_unit)
		buffer_printf(&title, ": peak %.0f %s/s", peak, ui->view->count_unit);
	else if (is_known)
		buffer_printf(&title, ": peak %s per second", describe_ns(peak).text);
	area = draw_title(area, buffer_text(&title), NULL);
	if (!is_known)
		return;

	struct pen axis = pen_at(area, area.height - 1);

	pen_write_right(&axis, STYLE_FAINT,
			timeline_describe(ui, points->items[points->count - 1].window.end_ns).text);
	pen_write(&axis, STYLE_FAINT, timeline_describe(ui, points->items[0].window.start_ns).text);
	area.height--;
	for (int column = 0; column < area.width; column++) {
		struct part part = part_of(points->count, column, area.width);
		bool is_in_window = points->items[part.end - 1].window.end_ns > ui->window.start_ns;

		draw_column(area, column, peak > 0 ? highest_rate(points, part) / peak : 0,
			    is_in_window ? STYLE_ACCENT : STYLE_FAINT);
	}
}

void charts_draw(struct ui *ui, struct area area)
{
	const struct row *row = ui_selected_row(ui);
	struct area left, right;

	area_split(area, &left, &right);
	if (ui->view->count_unit || ui->view->is_profile) {
		draw_trend(ui, row, area);
		return;
	}
	draw_histogram(ui, row, left);
	draw_trend(ui, row, right);
}

void charts_add_histogram(line_list *lines, const struct ui *ui, const struct row *row, int width)
{
	if (!has_lengths(ui, row)) {
		lines_add(lines, STYLE_FAINT, "Not known");
		return;
	}

	uint64_t threshold_ns = threshold_of(ui);
	struct distribution bars = distribution_of(&row->stats.histogram, threshold_ns);
	int room = CLAMP(width - 32, 1, 60);

	for (int i = 0; i < bars.count; i++) {
		scoped_buffer struct buffer bar = { 0 };
		scoped_free char *count =
			must_asprintf("%s%.0f", row->stats.sampled ? "~" : "", bars.weights[i]);

		if (threshold_ns && bars.lowest + i == 0)
			lines_add(lines, STYLE_CAUTION, "%s threshold %s",
				  draw_symbol("────────", "--------"),
				  format_round_duration(threshold_ns).text);
		for (int cell = (int)ceil(bars.weights[i] / bars.heaviest * room); cell > 0; cell--)
			buffer_puts(&bar, draw_symbol("■", "#"));
		lines_add(lines, STYLE_PLAIN, "%8s - %8s %10s %s",
			  describe_ns(bar_start_ns(&bars, i)).text,
			  describe_ns(bar_start_ns(&bars, i + 1)).text, count, buffer_text(&bar));
	}
}
