/* The lines above and below the table. */
#include "ui/bars.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "dataset/playback.h"
#include "report/describe.h"
#include "ui/bindings.h"
#include "ui/slider.h"
#include "ui/timeline.h"

#define WIDE_SCREEN 100
#define ENOUGH_FOR_TARGET 24
#define LEAST_FILTER_WIDTH 8

static void draw_tabs(struct ui *ui, struct pen *pen)
{
	for (size_t i = 0; i < view_count; i++) {
		bool is_current = views[i] == ui->view;
		enum style style =
			dataset_view_runs(ui->dataset, views[i]) ? STYLE_PLAIN : STYLE_FAINT;
		/* The brackets take the place of the blanks. */
		bool follows_current = i && views[i - 1] == ui->view;
		struct pen start = *pen;

		if (is_current)
			pen_printf(pen, STYLE_SELECTED, "[%zu %s]", i + 1, views[i]->name);
		else
			pen_printf(pen, style, "%s%zu %s", follows_current ? "" : " ", i + 1,
				   views[i]->name);
		ui_add_zone(ui, start, pen, ZONE_KEY, '1' + i);
	}
}

static void describe_target(const struct ui *ui, struct buffer *out)
{
	scoped_buffer struct buffer target = { 0 };

	if (ui->view->source.is_machine_wide && !ui->line->input)
		buffer_puts(&target, "machine");
	else
		command_line_describe_target(ui->line, &ui->dataset->ctx->target, &target);
	buffer_printf(out, "  %s", buffer_text(&target));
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
		buffer_printf(out, "  %s to %s", format_wall_time(times.since_ns, "%b %d").text,
			      format_wall_time(times.until_ns, "%b %d").text);
	else
		buffer_printf(out, "  %s to %s", format_time_of_day(times.since_ns).text,
			      format_wall_time(times.until_ns, "%T").text);
}

/* Returns whether it had room for the target. */
static bool draw_status(struct ui *ui, struct pen pen, const char *target)
{
	const struct table *table = &ui->table;
	scoped_free char *cost = must_asprintf(
		" cost %c%.1f%%", ui->cost.accuracy == COST_AT_LEAST ? '>' : '~', ui->cost.percent);
	struct traced_share share = traced_share_of(ui->dataset, table->window);
	scoped_free char *traced = must_asprintf(" traced %.0f%%", floor(share.percent));
	scoped_free char *lost = must_asprintf(" lost %" PRIu64, table->losses.lost);
	bool says_last = !ui->line->input && !ui->is_paused && pen.end >= WIDE_SCREEN;
	scoped_free char *window =
		must_asprintf(" %s%s", says_last ? "last " : "", format_length(table->window).text);
	const char *source = dataset_source_name(ui->dataset, ui->view);
	bool is_via_perf = source && !strcmp(source, "perf");
	bool omits_lost = (is_via_perf || share.percent < 100) && !table->losses.lost &&
			  pen.end < WIDE_SCREEN;

	draw_tabs(ui, &pen);
	if (!ui->line->input)
		pen_write_right(&pen, STYLE_PLAIN, cost);
	if (share.percent < 100 || (!ui->line->input && pen.end >= WIDE_SCREEN))
		pen_write_right(&pen, STYLE_PLAIN, traced);
	if (!omits_lost)
		pen_write_right(&pen, table->losses.lost ? STYLE_WARNING : STYLE_PLAIN, lost);
	pen_write_right(&pen, STYLE_PLAIN, window);
	if (is_via_perf)
		pen_write_right(&pen, STYLE_PLAIN, " via perf");
	if (pen_room(&pen) < (int)MIN(text_width(target), ENOUGH_FOR_TARGET))
		return false;
	pen_write(&pen, STYLE_STRONG, target);
	return true;
}

static void draw_summary(const struct ui *ui, struct pen pen)
{
	const struct view_settings *settings = ui_settings(ui);
	scoped_buffer struct buffer summary = { 0 };
	scoped_buffer struct buffer state = { 0 };
	const char *target_end = session_target_end(ui->session);
	uint64_t floor_ns = playback_direct_floor_ns(ui->dataset, ui->view);
	uint64_t promised_ns = traced_share_of(ui->dataset, ui->table.window).promised_wait_ns;

	if (floor_ns > ui_data(ui)->threshold_ns)
		buffer_printf(&state, "  direct events from %s", format_duration(floor_ns).text);
	if (ui->dataset->store)
		describe_time_in_store(ui, &state);
	else if (ui->is_paused && ui->ended)
		buffer_printf(&state, "  at %s", timeline_describe(ui, ui->window.end_ns).text);
	else if (ui->ended && !ui->line->command && target_end)
		buffer_printf(&state, "  ENDED, %s", target_end);
	else if (ui->ended && !ui->line->input)
		buffer_printf(&state, "  ENDED, status %d", session_command(ui->session)->status);
	else if (ui->is_paused && ui->window.end_ns < ui->latest_ns)
		buffer_printf(&state, "  PAUSED at %s",
			      timeline_describe(ui, ui->window.end_ns).text);
	else if (ui->is_paused)
		buffer_puts(&state, "  PAUSED");
	else if (target_end)
		buffer_printf(&state, "  %s", target_end);
	pen_write_right(&pen, STYLE_WARNING, buffer_text(&state));
	if (!dataset_view_runs(ui->dataset, ui->view) || !ui->table_view)
		return;
	view_summarise(ui_data(ui), &ui->table, &summary);
	if (ui->page <= PAGE_ROW)
		pen_printf(&pen, STYLE_PLAIN, "%zu row%s by ", ui->table.rows.count,
			   ui->table.rows.count == 1 ? "" : "s");
	else if (ui->page == PAGE_FLAME)
		pen_write(&pen, STYLE_PLAIN,
			  ui->flame.is_inverted ? "Inverted flames by " : "Flames by ");
	pen_write(&pen, STYLE_STRONG,
		  ui->page == PAGE_HEAT ? "Heat map" : settings->grouping->name);
	if (settings->selection.pid || settings->selection.tid)
		pen_printf(&pen, STYLE_STRONG, " of %s %" PRIu32,
			   settings->selection.tid ? "tid" : "pid",
			   settings->selection.tid ? settings->selection.tid
						   : settings->selection.pid);
	if (ui->view->is_profile && ui->display->weighs_by_latency)
		pen_write(&pen, STYLE_STRONG, ", weighted by latency");
	pen_printf(&pen, STYLE_PLAIN, ": %s", buffer_text(&summary));
	if (ui->table.hidden_idle_ns)
		pen_printf(&pen, STYLE_PLAIN, "; %s idle (i)",
			   format_duration(ui->table.hidden_idle_ns).text);
	if (ui->table.is_downsampled)
		pen_write(&pen, STYLE_PLAIN, "; thinned");
	if (promised_ns > PROMISED_WAIT_NS && ui->table.losses.longest_gap_ns)
		pen_printf(&pen, STYLE_PLAIN, "; waits under %s are sampled",
			   format_round_duration(promised_ns).text);
	if (ui->table.losses.unmatched)
		pen_printf(&pen, STYLE_FAINT, ", %" PRIu64 " unmatched",
			   ui->table.losses.unmatched);
}

static void draw_threshold(struct ui *ui, struct pen *pen)
{
	struct threshold threshold = dataset_threshold(ui->dataset, ui->view);
	int track_width = pen->end >= 140 ? 45 : MIN(23, pen->end - 52);
	const int value_width = 10;
	struct pen start;

	pen_write(pen, STYLE_PLAIN, "threshold ");
	if (track_width >= 2) {
		pen_write(pen, STYLE_FAINT, "[");
		start = *pen;
		slider_draw(pen, threshold, track_width);
		ui_add_zone(ui, start, pen, ZONE_SLIDER, 0);
		pen_write(pen, STYLE_FAINT, "] ");
	}
	start = *pen;
	if (ui->prompt == PROMPT_THRESHOLD)
		editor_draw(&ui->typed, pen, value_width, true);
	else
		pen_cell(pen, STYLE_STRONG, slider_format(threshold).text, value_width, ALIGN_LEFT);
	ui_add_zone(ui, start, pen, ZONE_KEY, 't');
	pen_write(pen, STYLE_PLAIN, " ");
}

/* An empty filter box gives some of its room to a target that the top line had none for. */
static void draw_controls(struct ui *ui, struct pen pen, const char *owed_target)
{
	if (view_has_threshold(ui->view))
		draw_threshold(ui, &pen);
	pen_write(&pen, STYLE_PLAIN, "filter ");
	if (owed_target && !ui->filter.text.size && ui->prompt != PROMPT_FILTER &&
	    pen_room(&pen) > 2 * LEAST_FILTER_WIDTH) {
		struct pen right = pen;

		pen.end = MAX(pen.end - (int)text_width(owed_target), pen.x + LEAST_FILTER_WIDTH);
		right.x = pen.end;
		pen_write(&right, STYLE_STRONG, owed_target);
	}

	struct pen start = pen;

	editor_draw(&ui->filter, &pen, 60, ui->prompt == PROMPT_FILTER);
	ui_add_zone(ui, start, &pen, ZONE_KEY, KEY_FILTER);
}

void bars_draw_header(struct ui *ui, struct area area)
{
	scoped_buffer struct buffer target = { 0 };

	describe_target(ui, &target);

	bool has_target = draw_status(ui, pen_at(area, 0), buffer_text(&target));

	draw_summary(ui, pen_at(area, 1));
	draw_controls(ui, pen_at(area, 2), has_target ? NULL : buffer_text(&target));
}

/* `key` is what a click on it presses, or 0. */
static void draw_hint(struct ui *ui, struct pen *pen, const char *keys, const char *meaning,
		      int key)
{
	struct pen start = *pen;

	if ((int)(strlen(keys) + strlen(meaning)) + 1 > pen_room(pen))
		return;
	pen_write(pen, STYLE_ACCENT, keys);
	pen_printf(pen, STYLE_PLAIN, " %s", meaning);
	if (key)
		ui_add_zone(ui, start, pen, ZONE_KEY, (uint64_t)key);
	pen_repeat(pen, STYLE_PLAIN, " ", 2);
}

static void draw_prompt_hints(struct ui *ui, struct pen *pen)
{
	bool is_kept = ui->prompt == PROMPT_FILTER || ui->prompt == PROMPT_SEARCH;

	if (ui->prompt == PROMPT_SEARCH || ui->prompt == PROMPT_FILE) {
		pen_write(pen, STYLE_PLAIN, is_kept ? "search " : "export to ");
		editor_draw(is_kept ? &ui->search : &ui->typed, pen, 42, true);
		pen_repeat(pen, STYLE_PLAIN, " ", 2);
	}
	if (is_kept)
		draw_hint(ui, pen, "Enter", "keep", '\r');
	else
		draw_hint(ui, pen, "Enter", ui->prompt == PROMPT_FILE ? "write" : "set", '\r');
	draw_hint(ui, pen, "Esc", is_kept ? "clear" : "cancel", KEY_ESCAPE);
	if (ui->prompt == PROMPT_FILTER) {
		draw_hint(ui, pen, "a,b", "either", 0);
		draw_hint(ui, pen, "!a", "without", 0);
	} else if (ui->prompt == PROMPT_THRESHOLD) {
		pen_write(pen, STYLE_FAINT,
			  slider_hint(dataset_threshold(ui->dataset, ui->view).unit));
	}
}

/* Those of a lower rank come first, and so are the last to go from a narrow screen. */
static void draw_hints(struct ui *ui, struct pen *pen)
{
	draw_hint(ui, pen, "q", "quit", 'q');
	if (!ui->shows_help)
		draw_hint(ui, pen, "?", "help", '?');
	if (ui->jumps.count || ui->page != PAGE_TABLE || ui->shows_help)
		draw_hint(ui, pen, "Esc", "back", KEY_ESCAPE);
	if (ui->page == PAGE_ROW || ui->page == PAGE_FINDING || ui->shows_help)
		draw_hint(ui, pen, "Up Down", "scroll", 0);
	for (int rank = 0; rank < HINT_RANKS && !ui->shows_help; rank++) {
		for (const struct action_binding *each = action_bindings; each->run; each++) {
			if (each->hint && each->rank == rank && action_deserves_hint(ui, each))
				draw_hint(ui, pen, each->label, each->hint, each->keys[0]);
		}
	}
}

void bars_draw_footer(struct ui *ui, struct area area)
{
	struct pen pen = pen_at(area, 0);

	if (ui->notice.size)
		pen_write(&pen, ui->notice_kind == NOTICE_GOOD ? STYLE_STRONG : STYLE_WARNING,
			  buffer_text(&ui->notice));
	else if (ui->prompt != PROMPT_NONE)
		draw_prompt_hints(ui, &pen);
	else
		draw_hints(ui, &pen);
}
