/* The table of rows, fitted to the width of the screen. */
#include "ui/list.h"

#include <inttypes.h>

#include "dataset/playback.h"
#include "report/fit.h"
#include "ui/empty.h"

/* Rows just below the page count too, so that columns seldom move as rows change places. */
#define MEASURED_PAGES 2
/* The remarks below the table give way to its title and this many rows. */
#define LEAST_ROWS 3

void list_layout(const struct ui *ui, placement_list *layout)
{
	view_layout(ui_data(ui), ui_settings(ui), ui->form, layout);
}

static fitted_list fit_to_screen(struct ui *ui, int width)
{
	size_t first = ui_cursor(ui)->scroll;
	placement_list layout = { 0 };

	list_layout(ui, &layout);

	fitted_list columns = fit_columns(
		&(struct fit_request){ .layout = &layout,
				       .form = ui->form,
				       .sorted = ui_sorting(ui).keys[0],
				       .rows = ui->table.rows.items + first,
				       .row_count = MIN(ui->table.rows.count - first,
							MEASURED_PAGES * (size_t)ui->page_height),
				       .width = (size_t)MAX(width, 0),
				       .is_on_screen = true });

	vector_free(&layout);
	return columns;
}

const struct column *list_neighbour_column(const struct ui *ui, const struct column *column,
					   bool rightward)
{
	placement_list layout = { 0 };
	size_t index = 0;

	list_layout(ui, &layout);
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

static bool row_has_text(const struct row *row, const placement_list *layout, const char *text)
{
	scoped_buffer struct buffer cell = { 0 };

	vector_for_each(placement, layout) {
		if (!placement->column->is_key)
			continue;
		column_format(placement->column, row, &cell);
		if (strcasestr(buffer_text(&cell), text))
			return true;
	}
	return false;
}

void list_search(struct ui *ui, size_t start)
{
	size_t count = ui->table.rows.count, step = 0;
	placement_list layout = { 0 };

	list_layout(ui, &layout);
	while (step < count && !row_has_text(ui->table.rows.items[(start + step) % count], &layout,
					     buffer_text(&ui->search.text)))
		step++;
	vector_free(&layout);
	if (step < count) {
		ui_select(ui, (start + step) % count);
	} else if (ui->prompt == PROMPT_NONE) {
		ui_notify(ui, NOTICE_WARNING, "No row has '%.40s'", buffer_text(&ui->search.text));
		editor_set(&ui->search, "");
	}
}

static void draw_letter(struct pen *pen, const struct column *picture, char letter)
{
	pen_write(pen, block_style_of_tone(picture->tone_of(letter)),
		  (const char[]){ letter, '\0' });
}

/* The last cell reaches the edge, so that a title bar or a selected row does. */
static void draw_cell(struct pen *pen, const struct fitted_column *fitted, enum style style,
		      const char *text)
{
	pen_cell(pen, style, text, (int)fitted->width,
		 fitted->placement.column->unit == UNIT_TEXT ? ALIGN_LEFT : ALIGN_RIGHT);
	if (style == STYLE_SORTED)
		style = STYLE_TITLES;
	pen_repeat(pen, style, " ", fitted->gap ? (int)fitted->gap : pen_room(pen));
}

static void draw_row(struct pen *pen, const fitted_list *columns, const struct row *row,
		     bool is_selected)
{
	scoped_buffer struct buffer cell = { 0 };

	vector_for_each(each, columns) {
		const struct column *column = each->placement.column;
		enum style style =
			column->tone_of_row ? style_of_tone(column->tone_of_row(row)) : STYLE_PLAIN;
		struct pen start = *pen;

		fit_cell(each, row, &cell);
		draw_cell(pen, each, is_selected ? STYLE_SELECTED : style, buffer_text(&cell));
		for (size_t i = 0; column->tone_of && !is_selected && i < cell.size; i++)
			draw_letter(&start, column, cell.bytes[i]);
	}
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
			must_asprintf("%s%s", column_label(column), is_sorted ? arrow : "");
		struct pen start = pen;

		draw_cell(&pen, each, is_sorted ? STYLE_SORTED : STYLE_TITLES, title);
		for (size_t i = 0; ui->view->columns[i]; i++) {
			if (ui->view->columns[i] == column)
				ui_add_zone(ui, start, &pen, ZONE_COLUMN, i);
		}
	}
}

/* Each entry of a legend is a letter and its meaning, and two blanks part the entries. */
static void draw_legend(struct pen *pen, const struct column *picture, const char *legend)
{
	while (*legend) {
		const char *gap = strstr(legend, "  ");
		size_t length = gap ? (size_t)(gap + 2 - legend) : strlen(legend);

		draw_letter(pen, picture, *legend);
		pen_printf(pen, STYLE_FAINT, "%.*s", (int)length - 1, legend + 1);
		legend += length;
	}
}

/* What the table leaves out or cannot vouch for. Each remark begins with "; ". */
static void add_remarks(const struct ui *ui, struct buffer *out)
{
	const struct table *table = &ui->table;
	uint64_t floor_ns = playback_direct_floor_ns(ui->dataset, ui->view);
	uint64_t promised_ns = traced_share_of(ui->dataset, table->window).promised_wait_ns;

	if (ui->search.text.size)
		buffer_printf(out, "; F3 finds the next '%.20s'", ui->search.text.bytes);
	if (table->hidden_idle_ns)
		buffer_printf(out, "; %s idle is hidden (i shows it)",
			      format_duration(table->hidden_idle_ns).text);
	if (floor_ns > ui_data(ui)->threshold_ns)
		buffer_printf(out, "; the file lists %s only from %s", ui->view->words.events,
			      format_duration(floor_ns).text);
	if (table->is_downsampled)
		buffer_puts(out, "; downsampled");
	if (promised_ns > PROMISED_WAIT_NS && table->losses.longest_gap_ns)
		buffer_printf(out, "; waits under %s are sampled",
			      format_round_duration(promised_ns).text);
	if (table->losses.unmatched)
		buffer_printf(out, "; %" PRIu64 " unmatched", table->losses.unmatched);
}

static void draw_remarks(struct ui *ui, struct pen pen, size_t rows_shown)
{
	size_t count = ui->table.rows.count, first = ui_cursor(ui)->scroll;
	scoped_buffer struct buffer text = { 0 };

	if (rows_shown < count)
		buffer_printf(&text, "%zu-%zu of ", first + 1, first + rows_shown);
	buffer_printf(&text, "%zu row%s", count, count == 1 ? "" : "s");
	add_remarks(ui, &text);
	pen_write(&pen, STYLE_FAINT, text.bytes);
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
	int remark_lines = CLAMP(area.height - 1 - LEAST_ROWS, 0, ui->view->words.legend ? 2 : 1);

	ui->page_height = MAX(area.height - 1 - remark_lines, 1);
	if (!ui->table.rows.count) {
		empty_draw(ui, area);
		return;
	}
	scroll_to_selection(cursor, ui->table.rows.count, (size_t)ui->page_height);

	fitted_list columns = fit_to_screen(ui, area.width);
	size_t shown = MIN(ui->table.rows.count - cursor->scroll, (size_t)ui->page_height);
	int line = 0;

	draw_titles(ui, pen_at(area, line++), &columns);
	for (size_t index = cursor->scroll; index < cursor->scroll + shown; index++) {
		struct pen start = pen_at(area, line++), pen = start;

		draw_row(&pen, &columns, ui->table.rows.items[index],
			 index == cursor->index && !ui_selected_finding(ui));
		ui_add_zone(ui, start, &pen, ZONE_ROW, index);
	}
	draw_remarks(ui, pen_at(area, line++), shown);
	if (fitted_picture(&columns) && ui->view->words.legend) {
		struct pen pen = pen_at(area, line);

		draw_legend(&pen, fitted_picture(&columns), ui->view->words.legend);
	}
	vector_free(&columns);
}
