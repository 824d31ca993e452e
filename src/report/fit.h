/*
 * Fits a table to a width, for the screen and for the brief report. Columns go in their drop order
 * until the rest fit, with room kept for each function's own name. Then the names are shortened.
 */
#pragma once

#include "report/display.h"

struct fitted_column {
	struct placement placement;
	size_t width, gap;  /* the gap follows it */
	size_t whole_width; /* at which nothing in it is shortened */
};

typedef VECTOR(struct fitted_column) fitted_list;

struct fit_request {
	const placement_list *layout;
	enum table_form form;
	const struct column *sorted; /* always shown, and first if the layout lacks it */
	struct row *const *rows;     /* those to measure */
	size_t row_count;
	size_t width;
	/* The sorted title has an arrow, and figures have room to grow between refreshes. */
	bool is_on_screen;
};

/* The caller frees the list. Its widths and gaps sum to at most the width, unless that is tiny. */
fitted_list fit_columns(const struct fit_request *request);
/* Replaces the buffer's contents with a cell's text, shortened. It may still need cutting. */
void fit_cell(const struct fitted_column *fitted, const struct row *row, struct buffer *out);
/* The column that is a picture, and so needs its legend; or NULL. */
const struct column *fitted_picture(const fitted_list *columns);
