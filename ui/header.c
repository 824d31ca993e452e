/* Draws the tabs, and the line that sums up the table. */
#include "ui/header.h"

#include <inttypes.h>
#include <math.h>

#include "base/units.h"
#include "report/describe.h"
#include "ui/controls.h"
#include "ui/timeline.h"

#define WIDE_SCREEN 100
/* On a narrower screen, only the current tab has its name. */
#define WIDTH_FOR_TAB_NAMES 76

void header_draw_tab(struct ui *ui, struct pen *pen, const struct view *view, bool is_running)
{
	enum style style = is_running ? STYLE_TAB : STYLE_FAINT;
	size_t index = view_index(view);
	struct pen start = *pen;

	if (view == ui->view)
		pen_printf(pen, STYLE_CURRENT_TAB, "[%zu %s]", index + 1, view->name);
	else if (pen->end >= WIDTH_FOR_TAB_NAMES)
		pen_printf(pen, style, " %zu %s ", index + 1, view->name);
	else
		pen_printf(pen, style, " %zu ", index + 1);
	ui_add_zone(ui, start, pen, ZONE_KEY, '1' + index);
	pen_write(pen, STYLE_PLAIN, " ");
}

static void draw_top_line(struct ui *ui, struct pen pen)
{
	scoped_buffer struct buffer target = { 0 };

	for (size_t i = 0; i < view_count; i++)
		header_draw_tab(ui, &pen, views[i], dataset_view_runs(ui->dataset, views[i]));
	if (ui->view->source.is_machine_wide && !ui->line->input)
		buffer_puts(&target, "machine");
	else
		command_line_describe_target(ui->line, &ui->dataset->ctx->target, &target);
	pen_cell(&pen, STYLE_STRONG, buffer_text(&target), pen_room(&pen), ALIGN_RIGHT);
}

static struct short_text format_length(struct window window)
{
	uint64_t length_ns = window_length_ns(window);

	if (length_ns >= 10 * NS_PER_MINUTE)
		return format_period(length_ns);
	return short_text_printf("%.1f s", (double)length_ns / NS_PER_SECOND);
}

static void describe_time_in_store(const struct ui *ui, struct buffer *out)
{
	struct wall_range times = dataset_wall_range(ui->dataset, ui->window);
	bool is_long = times.until_ns > times.since_ns + NS_PER_DAY;

	if (is_long)
		buffer_printf(out, "%s to %s", format_wall_time(times.since_ns, "%b %d").text,
			      format_wall_time(times.until_ns, "%b %d").text);
	else
		buffer_printf(out, "%s to %s", format_time_of_day(times.since_ns).text,
			      format_wall_time(times.until_ns, "%T").text);
}

/* Appends nothing while the window follows the present. */
static void describe_state(const struct ui *ui, struct buffer *out)
{
	const char *target_end = session_target_end(ui->session);

	if (ui->dataset->store)
		describe_time_in_store(ui, out);
	else if (ui->is_paused && ui->ended)
		buffer_printf(out, "at %s", timeline_describe(ui, ui->window.end_ns).text);
	else if (ui->ended && !ui->line->command && target_end)
		buffer_printf(out, "ENDED, %s", target_end);
	else if (ui->ended && !ui->line->input)
		buffer_printf(out, "ENDED, status %d", session_command(ui->session)->status);
	else if (ui->is_paused && ui->window.end_ns < ui->latest_ns)
		buffer_printf(out, "PAUSED at %s", timeline_describe(ui, ui->window.end_ns).text);
	else if (ui->is_paused)
		buffer_puts(out, "PAUSED");
	else if (target_end)
		buffer_puts(out, target_end);
}

static void draw_at_right(struct pen *pen, enum style style, const char *text)
{
	scoped_free char *padded = must_asprintf("  %s", text);

	pen_write_right(pen, style, padded);
}

/* From the right. What is as it should be, such as no loss, is left out. */
static void draw_status(const struct ui *ui, struct pen *pen)
{
	const struct table *table = &ui->table;
	double traced_percent = traced_share_of(ui->dataset, table->window).percent;
	const char *source = dataset_source_name(ui->dataset, ui->view);
	scoped_buffer struct buffer state = { 0 };

	describe_state(ui, &state);
	if (!ui->line->input && (!state.size || pen->end >= WIDE_SCREEN))
		draw_at_right(pen, STYLE_PLAIN,
			      short_text_printf("cost %c%.1f%%",
						ui->cost.accuracy == COST_AT_LEAST ? '>' : '~',
						ui->cost.percent)
				      .text);
	if (traced_percent < 100)
		draw_at_right(pen, STYLE_PLAIN,
			      short_text_printf("traced %.0f%%", floor(traced_percent)).text);
	if (table->losses.lost)
		draw_at_right(pen, STYLE_WARNING,
			      short_text_printf("lost %" PRIu64, table->losses.lost).text);
	draw_at_right(pen, STYLE_PLAIN,
		      short_text_printf("%s%s", ui->line->input || ui->is_paused ? "" : "last ",
					format_length(table->window).text)
			      .text);
	if (source && !strcmp(source, "perf"))
		draw_at_right(pen, STYLE_PLAIN, "via perf");
	if (state.size)
		draw_at_right(pen, STYLE_WARNING, state.bytes);
}

static void draw_summary(const struct ui *ui, struct pen pen)
{
	const struct view_settings *settings = ui_settings(ui);
	scoped_buffer struct buffer summary = { 0 };

	draw_status(ui, &pen);
	if (!dataset_view_runs(ui->dataset, ui->view) || !ui->table_view)
		return;
	if (ui->page == PAGE_HEAT)
		pen_write(&pen, STYLE_STRONG, "Heat map");
	else if (ui->page == PAGE_FLAME)
		pen_printf(&pen, STYLE_STRONG, "%s by %s",
			   ui->flame.is_inverted ? "Inverted flames" : "Flames",
			   settings->grouping->name);
	else
		pen_printf(&pen, STYLE_STRONG, "%s by %s", view_subject(ui->view),
			   settings->grouping->name);
	if (settings->selection.tid)
		pen_printf(&pen, STYLE_STRONG, " of tid %" PRIu32, settings->selection.tid);
	else if (settings->selection.pid)
		pen_printf(&pen, STYLE_STRONG, " of pid %" PRIu32, settings->selection.pid);
	if (ui->view->is_profile && ui->display->weighs_by_latency)
		pen_write(&pen, STYLE_STRONG, ", weighted by latency");
	view_summarise(ui_data(ui), &ui->table, &summary);
	pen_printf(&pen, STYLE_PLAIN, ": %s", buffer_text(&summary));
}

void header_draw(struct ui *ui, struct area area)
{
	draw_top_line(ui, pen_at(area, 0));
	draw_summary(ui, pen_at(area, 1));
	controls_draw(ui, pen_at(area, 2));
}
