/* Chooses the columns of a table that fit a width, and the width of each. */
#include "report/fit.h"

#include "symbols/short_name.h"

#define GAP 1
#define WIDE_GAP 2
/* Other columns are dropped to give a text this much room, or a function's name more. */
#define TEXT_WIDTH 24
#define FUNCTION_WIDTH 40
/* In a brief table, a column from this drop order on is worth less than wide gaps are. */
#define MINOR_DROP_ORDER 6
#define LEAST_TEXT_WIDTH 8

static size_t least_width(const struct fit_request *request, const struct column *column)
{
	size_t width = strlen(column_label(column));

	if (!request->is_on_screen)
		return width;
	width += column == request->sorted;
	if (column->unit == UNIT_DURATION)
		return MAX(width, strlen("~1.00 ms"));
	if (column->unit == UNIT_SHARE || column == &column_count)
		return MAX(width, strlen("~10000"));
	return width;
}

static size_t needed_width(const struct column *column, const char *text)
{
	if (column->content == CONTENT_FUNCTION)
		return MIN(name_essential_width(text), FUNCTION_WIDTH);
	return MIN(text_width(text), TEXT_WIDTH);
}

static struct fitted_column measure(const struct fit_request *request, struct placement placement)
{
	size_t least = least_width(request, placement.column);
	struct fitted_column fitted = {
		.placement = placement, .width = least, .whole_width = least, .gap = GAP
	};
	scoped_buffer struct buffer cell = { 0 };

	for (size_t i = 0; i < request->row_count; i++) {
		column_format(placement.column, request->rows[i], &cell);
		fitted.width =
			MAX(fitted.width, needed_width(placement.column, buffer_text(&cell)));
		fitted.whole_width = MAX(fitted.whole_width, text_width(buffer_text(&cell)));
	}
	return fitted;
}

static size_t total_width(const fitted_list *columns)
{
	size_t width = 0;

	vector_for_each(each, columns)
		width += (width ? each[-1].gap : 0) + each->width;
	return width;
}

static bool drop_one(fitted_list *columns, const struct column *sorted, uint8_t least_order)
{
	struct fitted_column *victim = NULL;

	vector_for_each(each, columns) {
		if (each->placement.column != sorted &&
		    each->placement.drop_order > (victim ? victim->placement.drop_order : 0))
			victim = each;
	}
	if (!victim || victim->placement.drop_order < least_order)
		return false;
	columns->count--;
	memmove(victim, victim + 1,
		(size_t)(columns->items + columns->count - victim) * sizeof(*victim));
	return true;
}

/* Figures and pictures are whole or absent. */
static bool is_elastic(const struct fitted_column *fitted)
{
	return fitted->placement.column->unit == UNIT_TEXT && !fitted->placement.column->tone_of;
}

static bool names_function(const struct fitted_column *fitted)
{
	return fitted->placement.column->content == CONTENT_FUNCTION;
}

/* Takes from the texts that are functions' names, or from the others. */
static void narrow_texts(fitted_list *columns, size_t width, bool of_functions)
{
	vector_for_each(each, columns) {
		size_t excess = total_width(columns) - MIN(total_width(columns), width);

		if (is_elastic(each) && names_function(each) == of_functions &&
		    each->width > LEAST_TEXT_WIDTH)
			each->width -= MIN(excess, each->width - LEAST_TEXT_WIDTH);
	}
}

static size_t spare_width(const fitted_list *columns, size_t width)
{
	return width - MIN(width, total_width(columns));
}

/* A column at a time to each in turn, so that one very long text does not take it all. */
static void widen_texts(fitted_list *columns, size_t width)
{
	size_t spare = spare_width(columns, width);

	for (size_t before = 0; spare != before;) {
		before = spare;
		vector_for_each(each, columns) {
			if (spare && each->width < each->whole_width) {
				each->width++;
				spare--;
			}
		}
	}
}

fitted_list fit_columns(const struct fit_request *request)
{
	fitted_list columns = { 0 };

	if (!layout_has(request->layout, request->sorted))
		vector_push(&columns,
			    measure(request, (struct placement){ .column = request->sorted }));
	vector_for_each(placement, request->layout)
		vector_push(&columns, measure(request, *placement));

	while (request->form == FORM_BRIEF &&
	       spare_width(&columns, request->width) < columns.count &&
	       drop_one(&columns, request->sorted, MINOR_DROP_ORDER))
		continue;
	while (total_width(&columns) > request->width && drop_one(&columns, request->sorted, 1))
		continue;
	narrow_texts(&columns, request->width, false);
	narrow_texts(&columns, request->width, true);

	if (spare_width(&columns, request->width) >= columns.count) {
		vector_for_each(each, &columns)
			each->gap = WIDE_GAP;
	}
	widen_texts(&columns, request->width);
	if (columns.count)
		columns.items[columns.count - 1].gap = 0;
	return columns;
}

const struct column *fitted_picture(const fitted_list *columns)
{
	vector_for_each(each, columns) {
		if (each->placement.column->tone_of)
			return each->placement.column;
	}
	return NULL;
}

/* The end of a path tells more than its start. */
static void shorten_path(struct buffer *out, const char *path, size_t width)
{
	const char *tail = strrchr(path, '/');

	if (text_width(path) <= width || !tail || tail == path) {
		buffer_puts(out, path);
		return;
	}
	for (const char *longer = tail; longer && 1 + text_width(longer) <= width;) {
		tail = longer;
		longer = memrchr(path, '/', (size_t)(tail - path));
	}
	buffer_printf(out, "%s%s", text_cut_mark(), tail);
}

void fit_cell(const struct fitted_column *fitted, const struct row *row, struct buffer *out)
{
	const struct column *column = fitted->placement.column;
	scoped_buffer struct buffer whole = { 0 };

	column_format(column, row, &whole);
	buffer_truncate(out, 0);
	if (column->content == CONTENT_FUNCTION)
		name_shorten(out, buffer_text(&whole), fitted->width);
	else if (column->content == CONTENT_PATH)
		shorten_path(out, buffer_text(&whole), fitted->width);
	else
		buffer_puts(out, buffer_text(&whole));
}
