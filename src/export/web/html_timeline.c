/* The timeline of a report: a strip of bars for each view's load, and one for the stalls. */
#include "export/web/html.h"

#define BAR_LIMIT 240
#define SLIVER_DIVISOR 4
#define STALL_LIMIT 1000 /* of one finding; the last are marked */

static double percent_along(struct window whole, uint64_t time_ns)
{
	time_ns = CLAMP(time_ns, whole.start_ns, whole.end_ns);
	return 100 * (double)(time_ns - whole.start_ns) / (double)window_length_ns(whole);
}

/* Gives a bar the mean load of itself and the next. */
static void absorb(struct slice *bar, const struct slice *next)
{
	double own_ns = (double)window_length_ns(bar->window);
	double next_ns = (double)window_length_ns(next->window);

	for (size_t i = 0; i < view_count; i++)
		bar->peaks[i] =
			(bar->peaks[i] * own_ns + next->peaks[i] * next_ns) / (own_ns + next_ns);
	bar->window.end_ns = next->window.end_ns;
}

/* The snapshot's slices. If they are many, neighbours are joined, and keep their highest load. */
static timeline choose_bars(const struct snapshot *snapshot)
{
	uint64_t shortest_ns = window_length_ns(snapshot->window) / BAR_LIMIT;
	timeline bars = { 0 };

	vector_for_each(slice, snapshot->slices) {
		struct slice *last = bars.count ? &bars.items[bars.count - 1] : NULL;

		if (!window_overlap_ns(slice->window, snapshot->window))
			continue;
		if (!last || window_length_ns(last->window) >= shortest_ns) {
			vector_push(&bars, *slice);
			continue;
		}
		last->window.end_ns = slice->window.end_ns;
		for (size_t i = 0; i < view_count; i++)
			last->peaks[i] = MAX(last->peaks[i], slice->peaks[i]);
	}
	/* A run often ends just after a tick, and the load in so short a time is mostly noise. */
	if (bars.count > 1 &&
	    window_length_ns(bars.items[bars.count - 1].window) <
		    window_length_ns(bars.items[bars.count - 2].window) / SLIVER_DIVISOR) {
		bars.count--;
		absorb(&bars.items[bars.count - 1], &bars.items[bars.count]);
	}
	return bars;
}

/* Writes all up to the text of its tooltip. `height` is a fraction of the strip's. */
static void begin_bar(const struct html_report *report, struct window window, double height)
{
	const struct snapshot *snapshot = report->snapshot;
	double left = percent_along(snapshot->window, window.start_ns);

	fprintf(report->out,
		"<rect x=\"%.3f%%\" width=\"%.3f%%\" y=\"%.1f%%\" height=\"%.1f%%\"><title>%s: ",
		left, percent_along(snapshot->window, window.end_ns) - left, 100 * (1 - height),
		100 * height, snapshot_format_moment(snapshot, window.start_ns).text);
}

static void write_load(FILE *out, const struct view *view, double load)
{
	scoped_buffer struct buffer text = { 0 };

	timeline_describe_load(view, load, &text);
	markup_write_text(out, buffer_text(&text));
}

static void write_strip(const struct html_report *report, const timeline *bars,
			const struct view *view)
{
	size_t index = view_index(view);
	FILE *out = report->out;
	double peak = 0;

	vector_for_each(bar, bars)
		peak = MAX(peak, bar->peaks[index]);
	fprintf(out, "<div class=\"strip\"><a href=\"#view-%s\" title=\"", view->name);
	markup_write_text(out, view->words.load_help);
	fprintf(out, "\">%s</a><svg>\n", view->name);
	vector_for_each(bar, bars) {
		if (bar->peaks[index] <= 0)
			continue;
		begin_bar(report, bar->window, bar->peaks[index] / peak);
		write_load(out, view, bar->peaks[index]);
		fputs("</title></rect>\n", out);
	}
	fputs("</svg><span>peak ", out);
	write_load(out, view, peak);
	fputs("</span></div>\n", out);
}

static void write_stalls(const struct html_report *report)
{
	FILE *out = report->out;
	size_t marked = 0;

	vector_for_each(finding, &report->snapshot->findings.list) {
		size_t count = finding->is_stall ? finding->occurrences.count : 0;

		for (size_t i = count - MIN(count, STALL_LIMIT); i < count; i++) {
			struct window stall = occurrence_window(&finding->occurrences.items[i]);

			if (!window_overlap_ns(stall, report->snapshot->window))
				continue;
			if (!marked++)
				fputs("<div class=\"strip stalls\"><a "
				      "href=\"#findings\">stalls</a><svg>\n",
				      out);
			begin_bar(report, stall, 1);
			fprintf(out, "%s, %s</title></rect>\n", finding_kind_name(finding->kind),
				format_duration(window_length_ns(stall)).text);
		}
	}
	if (marked)
		fprintf(out, "</svg><span>%zu marked</span></div>\n", marked);
}

void html_write_timeline(const struct html_report *report)
{
	const struct snapshot *snapshot = report->snapshot;
	struct window whole = snapshot->window;
	timeline bars = choose_bars(snapshot);
	FILE *out = report->out;

	if (!bars.count)
		return;
	fputs("<section id=\"timeline\">\n<h2>Timeline <small>each view's load, on a scale of its "
	      "own</small></h2>\n",
	      out);
	write_stalls(report);
	for (size_t i = 0; i < snapshot->view_count; i++) {
		if (!snapshot->views[i].unavailable)
			write_strip(report, &bars, snapshot->views[i].view);
	}
	fprintf(out,
		"<div class=\"strip "
		"axis\"><div><span>%s</span><span>%s</span><span>%s</span></div></div>\n"
		"</section>\n",
		snapshot_format_moment(snapshot, whole.start_ns).text,
		snapshot_format_moment(snapshot, whole.start_ns + window_length_ns(whole) / 2).text,
		snapshot_format_moment(snapshot, whole.end_ns).text);
	vector_free(&bars);
}
