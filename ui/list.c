/* The table of rows, fitted to the width of the screen. */
#include "ui/list.h"

#include <string.h>

#define GAP 1
#define MEASURED_ROWS 256
#define TEXT_WIDTH_LIMIT 32
#define LAST_TEXT_WIDTH 20 /* the last column takes what is left, and needs at least this */

struct fitted {
	struct placement placement;
	int width, gap; /* the gap follows it */
};

typedef VECTOR(struct fitted) fitted_list;

/* Metrics have room for what they usually hold, so columns stand still between refreshes. */
static int measure(struct ui *ui, const struct column *column)
{
	scoped_buffer struct buffer cell = { 0 };
	size_t first = ui_cursor(ui)->scroll;
	size_t width = strlen(column->title) + (column == ui_sorting(ui).keys[0]);

	if (column->unit == UNIT_DURATION)
		width = MAX(width, strlen("~1.00 ms"));
	else if (column == &column_count)
		width = MAX(width, strlen("~10000"));
	for (size_t i = first; i < MIN(ui->table.rows.count, first + MEASURED_ROWS); i++) {
		column_format(column, ui->table.rows.items[i], &cell);
		width = MAX(width, text_width(buffer_text(&cell)));
	}
	return (int)MIN(width, TEXT_WIDTH_LIMIT);
}

static bool drop_one(fitted_list *columns, const struct column *sorted)
{
	struct fitted *victim = NULL;

	vector_for_each(each, columns) {
		if (each->placement.column != sorted &&
		    each->placement.drop_order > (victim ? victim->placement.drop_order : 0))
			victim = each;
	}
	if (!victim)
		return false;
	columns->count--;
	memmove(victim, victim + 1,
		(size_t)(columns->items + columns->count - victim) * sizeof(*victim));
	return true;
}

static int needed_width(const fitted_list *columns)
{
	int width = -GAP;

	vector_for_each(each, columns) {
		bool is_last_text = each == &columns->items[columns->count - 1] &&
				    each->placement.column->unit == UNIT_TEXT;

		width += GAP + (is_last_text ? MIN(each->width, LAST_TEXT_WIDTH) : each->width);
	}
	return width;
}

static fitted_list fit_columns(struct ui *ui, int width)
{
	const struct column *sorted = ui_sorting(ui).keys[0];
	placement_list layout = { 0 };
	fitted_list columns = { 0 };
	bool shows_sorted = false;

	view_layout(ui_data(ui), ui_settings(ui), &layout);
	vector_for_each(placement, &layout)
		shows_sorted |= placement->column == sorted;
	if (!shows_sorted)
		vector_push(&columns, (struct fitted){ .placement = { .column = sorted },
						       .width = measure(ui, sorted) });
	vector_for_each(placement, &layout)
		vector_push(&columns, (struct fitted){ .placement = *placement,
						       .width = measure(ui, placement->column) });
	vector_free(&layout);
	while (needed_width(&columns) > width && drop_one(&columns, sorted))
		continue;

	/* The text at the end comes first, and then wider gaps. */
	int spare = width - needed_width(&columns) - (TEXT_WIDTH_LIMIT - LAST_TEXT_WIDTH);

	vector_for_each(each, &columns)
		each->gap = spare >= (int)columns.count ? GAP + 1 : GAP;
	return columns;
}

const struct column *list_neighbour_column(const struct ui *ui, const struct column *column,
					   bool rightward)
{
	placement_list layout = { 0 };
	size_t index = 0;

	view_layout(ui_data(ui), ui_settings(ui), &layout);
	while (index < layout.count && layout.items[index].column != column)
		index++;
	if (index == layout.count)
		index = 0;
	else
		index = (index + (rightward ? 1 : layout.count - 1)) % layout.count;
	if (layout.count)
		column = layout.items[index].column;
	vector_free(&layout);
	return column;
}

static void draw_picture(struct pen *pen, const struct column *column, const char *letters)
{
	for (; *letters; letters++)
		pen_write(pen, style_of_tone(column->tone_of(*letters)),
			  (const char[]){ *letters, '\0' });
}

static void draw_cell(struct pen *pen, const fitted_list *columns, const struct fitted *each,
		      enum style style, const char *text)
{
	bool is_text = each->placement.column->unit == UNIT_TEXT;
	bool is_last = each == &columns->items[columns->count - 1];

	struct pen over = *pen;

	pen_cell(pen, style, text, is_last && is_text ? pen_room(pen) : each->width,
		 is_text ? ALIGN_LEFT : ALIGN_RIGHT);
	if (each->placement.column->tone_of && style == STYLE_PLAIN)
		draw_picture(&over, each->placement.column, text);
	pen_repeat(pen, style, " ", is_last ? pen_room(pen) : each->gap);
}

static enum style style_of_cell(const struct column *column, const struct row *row)
{
	return column->tone_of_row ? style_of_tone(column->tone_of_row(row)) : STYLE_PLAIN;
}

static void draw_titles(struct ui *ui, struct pen pen, const fitted_list *columns)
{
	struct sorting sorting = ui_sorting(ui);

	vector_for_each(each, columns) {
		const struct column *column = each->placement.column;
		bool is_sorted = column == sorting.keys[0];
		const char *arrow = column->is_key == sorting.reversed ? draw_symbol("▼", "v")
								       : draw_symbol("▲", "^");
		scoped_free char *title =
			must_asprintf("%s%s", column->title, is_sorted ? arrow : "");
		struct pen start = pen;

		draw_cell(&pen, columns, each, is_sorted ? STYLE_SORTED : STYLE_TITLES, title);
		for (size_t i = 0; ui->view->columns[i]; i++) {
			if (ui->view->columns[i] == column)
				ui_add_zone(ui, start, &pen, ZONE_COLUMN, i);
		}
	}
}

static const char *hint_at_emptiness(const struct ui *ui)
{
	const struct view_words *words = &ui->view->words;
	bool had_load = false;

	vector_for_each(slice, session_timeline(ui->session))
		had_load |= slice->peaks[view_index(ui->view)] > 0;
	if (had_load)
		return words->no_rows_now ? words->no_rows_now
					  : "There were some at other times: { and } go there.";
	return words->never_any_rows ? words->never_any_rows : "The target may have ended.";
}

static void say_nothing_happened(const struct ui *ui, struct buffer *reason)
{
	const struct selection *chosen = &ui_settings(ui)->selection;

	buffer_printf(reason, "No %s in this window", ui->view->words.events);
	if (chosen->kinds || chosen->names.count || chosen->addresses.count || chosen->cpus)
		buffer_puts(reason, ", of those that the options choose.");
	else
		buffer_printf(reason, ". %s", hint_at_emptiness(ui));
}

void list_draw_why_empty(const struct ui *ui, struct area area)
{
	const char *problem = dataset_view_problem(ui->dataset, ui->view);
	scoped_buffer struct buffer reason = { 0 };
	line_list lines = { 0 };

	if (problem)
		buffer_printf(&reason, "%s is unavailable: %s", ui->view->name, problem);
	else if (ui->deferred.view_to_start)
		buffer_puts(&reason, "Starting...");
	else if (!dataset_view_runs(ui->dataset, ui->view) && !ui->ended)
		buffer_printf(&reason, "Press %zu to start %s.", view_index(ui->view) + 1,
			      ui->view->words.start_prompt ? ui->view->words.start_prompt
							   : "this view");
	else if (!dataset_view_runs(ui->dataset, ui->view))
		buffer_puts(&reason, "This view was not running while the command was.");
	else if (!ui->table_view)
		buffer_puts(&reason, "Adding up...");
	else if (!window_length_ns(ui->table.window))
		buffer_puts(&reason, ui->is_paused
					     ? "This view had not begun at this time. ] goes on."
					     : "Gathering...");
	else if (ui->display->stack_filter.terms.count)
		buffer_puts(&reason, "Nothing matches the filter. Esc clears it.");
	else if (ui->table.hidden_idle_ns)
		buffer_puts(&reason, "Everything here is idle. Press i to show it.");
	else
		say_nothing_happened(ui, &reason);
	lines_add(&lines, STYLE_PLAIN, "%s", "");
	lines_add_wrapped(&lines, problem ? STYLE_WARNING : STYLE_FAINT, buffer_text(&reason),
			  area.width, 0);
	lines_draw(&lines, area, 0);
	lines_free(&lines);
}

static void scroll_to_selection(struct cursor_state *cursor, size_t rows, size_t height)
{
	cursor->scroll = MIN(cursor->scroll, rows - MIN(rows, height));
	cursor->scroll = CLAMP(cursor->scroll, cursor->index - MIN(cursor->index, height - 1),
			       cursor->index);
}

void list_draw(struct ui *ui, struct area area)
{
	struct cursor_state *cursor = ui_cursor(ui);
	scoped_buffer struct buffer cell = { 0 };

	ui->page_height = MAX(area.height - 1, 1);
	if (!ui->table.rows.count) {
		list_draw_why_empty(ui, area);
		return;
	}
	scroll_to_selection(cursor, ui->table.rows.count, (size_t)ui->page_height);

	fitted_list columns = fit_columns(ui, area.width);

	draw_titles(ui, pen_at(area, 0), &columns);
	for (int line = 1; line < area.height; line++) {
		size_t index = cursor->scroll + (size_t)line - 1;
		struct pen pen = pen_at(area, line);

		if (index >= ui->table.rows.count)
			break;
		vector_for_each(each, &columns) {
			const struct column *column = each->placement.column;
			const struct row *row = ui->table.rows.items[index];

			column_format(column, row, &cell);
			draw_cell(&pen, &columns, each,
				  index == cursor->index && !ui_selected_finding(ui)
					  ? STYLE_SELECTED
					  : style_of_cell(column, row),
				  buffer_text(&cell));
		}
		ui_add_zone(ui, pen_at(area, line), &pen, ZONE_ROW, index);
	}
	vector_free(&columns);
}
