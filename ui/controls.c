/* Draws the threshold slider and the filter box. */
#include "ui/controls.h"

#include <inttypes.h>

#include "ui/bindings.h"
#include "ui/slider.h"

#define TYPED_THRESHOLD_WIDTH 10
#define FILTER_WIDTH 32
#define LEAST_FILTER_WIDTH 8
/* The line's other parts need this much, so the track has what is left, within its limits. */
#define BESIDE_TRACK_WIDTH 68
#define LEAST_TRACK_WIDTH 4
#define TRACK_WIDTH 45

static void describe_threshold_effect(const struct ui *ui, struct buffer *out)
{
	const struct table *table = &ui->table;
	uint64_t listed = table->directs.count, all = table->summary.stats.count;

	if (!ui->table_view || !dataset_view_runs(ui->dataset, ui->view))
		return;
	if (!ui->view->direct_columns)
		buffer_printf(out, "hides %zu row%s", table->rows_below_threshold,
			      table->rows_below_threshold == 1 ? "" : "s");
	else if (table->summary.stats.summed)
		buffer_printf(out, "lists %" PRIu64, listed);
	else
		buffer_printf(out, "lists %" PRIu64 " of %s%" PRIu64 " %s", listed,
			      table->summary.estimated ? "~" : "", MAX(all, listed),
			      ui->view->words.events);
}

static void draw_threshold(struct ui *ui, struct pen *pen)
{
	struct threshold threshold = dataset_threshold(ui->dataset, ui->view);
	int track_width = MIN(pen->end - BESIDE_TRACK_WIDTH, MIN(pen->end / 5, TRACK_WIDTH));
	scoped_buffer struct buffer effect = { 0 };
	struct pen start;

	pen_write(pen, STYLE_PLAIN, "threshold ");
	if (track_width >= LEAST_TRACK_WIDTH) {
		pen_write(pen, STYLE_FAINT, "[");
		start = *pen;
		slider_draw(pen, threshold, track_width);
		ui_add_zone(ui, start, pen, ZONE_SLIDER, 0);
		pen_write(pen, STYLE_FAINT, "] ");
	}
	start = *pen;
	if (ui->prompt == PROMPT_THRESHOLD)
		editor_draw(&ui->typed, pen, TYPED_THRESHOLD_WIDTH, true);
	else
		pen_write(pen, STYLE_STRONG, slider_format(threshold).text);
	ui_add_zone(ui, start, pen, ZONE_KEY, 't');

	/* On a narrow screen, a filter that is in use needs the room more. */
	int reserved = (int)strlen("  filter ") + LEAST_FILTER_WIDTH +
		       (ui->filter.text.size ? (int)strlen(" hides 1.00 ms") + 2 : 0);

	describe_threshold_effect(ui, &effect);
	if (effect.size && (int)effect.size + 1 + reserved <= pen_room(pen))
		pen_printf(pen, STYLE_FAINT, " %s", effect.bytes);
	pen_write(pen, STYLE_PLAIN, "  ");
}

bool controls_describe_filtered(const struct ui *ui, struct buffer *out)
{
	const struct table *table = &ui->table;

	if (table->filtered_rows)
		buffer_printf(out, "%zu row%s", table->filtered_rows,
			      table->filtered_rows == 1 ? "" : "s");
	else if (table->filtered_ns)
		buffer_puts(out, format_duration(table->filtered_ns).text);
	return table->filtered_rows || table->filtered_ns;
}

static void draw_filter(struct ui *ui, struct pen *pen)
{
	scoped_buffer struct buffer effect = { 0 };

	if (ui->filter.text.size && ui->table_view) {
		buffer_puts(&effect, " hides ");
		if (!controls_describe_filtered(ui, &effect))
			buffer_puts(&effect, "nothing");
	}
	pen_write(pen, STYLE_PLAIN, "filter ");

	struct pen start = *pen;

	editor_draw(&ui->filter, pen,
		    CLAMP(pen_room(pen) - (int)effect.size, LEAST_FILTER_WIDTH, FILTER_WIDTH),
		    ui->prompt == PROMPT_FILTER);
	ui_add_zone(ui, start, pen, ZONE_KEY, KEY_FILTER);
	pen_write(pen, STYLE_CAUTION, buffer_text(&effect));
}

void controls_draw(struct ui *ui, struct pen pen)
{
	if (view_has_threshold(ui->view))
		draw_threshold(ui, &pen);
	draw_filter(ui, &pen);
}
