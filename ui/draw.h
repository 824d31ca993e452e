/* Draws untrusted text, in a few named styles, clipped to the screen. */
#pragma once

#include "base/text.h"
#include "ui/styles.h"

struct area {
	int top, left;
	int height, width;
};

/* The rest of one line of the screen, filled from the left. */
struct pen {
	int y, x;
	int end;
};

/* A whole screen is drawn between these two. */
void draw_begin(void);
void draw_end(void);
/* Without this, the cursor is hidden. */
void draw_cursor_at(int y, int x);
/* One of two spellings of a symbol, by whether the locale is UTF-8. */
const char *draw_symbol(const char *unicode, const char *ascii);

/* The line at `row` within the area. It has no room if the area has no such row. */
struct pen pen_at(struct area area, int row);
static inline int pen_room(const struct pen *pen)
{
	return pen->end - pen->x;
}

void pen_cell(struct pen *pen, enum style style, const char *text, int width,
	      enum alignment alignment);
void pen_write(struct pen *pen, enum style style, const char *text);
void pen_printf(struct pen *pen, enum style style, const char *format, ...) PRINTF_LIKE(3);
/* Writes at the right end, if it fits, and leaves the pen what is left. */
void pen_write_right(struct pen *pen, enum style style, const char *text);
void pen_repeat(struct pen *pen, enum style style, const char *symbol, int count);

/* Two halves with a gap. If the area is narrow, the left has all of it. */
void area_split(struct area area, struct area *left, struct area *right);
/* Draws a rule with a title, and returns the area below it. `remark` may be NULL. */
struct area draw_title(struct area area, const char *title, const char *remark);

/* A range of indexes. */
struct part {
	size_t first, end;
};

/* The items, at least one, that a column shows when `count` of them are spread over `width`. */
struct part part_of(size_t count, int column, int width);
/*
 * The cell at `level`, from the bottom, of an upright bar. One above zero is never empty, and one
 * of zero is empty unless it `has_floor`.
 */
const char *bar_symbol(double fraction, int level, int height, bool has_floor);

/* Lines of text for a pane or a page. */
struct line {
	char *text;
	enum style style;
};

typedef VECTOR(struct line) line_list;

void lines_add(line_list *lines, enum style style, const char *format, ...) PRINTF_LIKE(3);
void lines_add_heading(line_list *lines, const char *heading);
/* Adds a text broken at blanks into lines of at most `width` columns, the later ones indented. */
void lines_add_wrapped(line_list *lines, enum style style, const char *text, int width, int indent);
void lines_draw(const line_list *lines, struct area area, size_t first);
/* Keeps the first `count`, if it has more. */
void lines_truncate(line_list *lines, size_t count);
void lines_free(line_list *lines);
