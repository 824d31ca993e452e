/* Draws untrusted text, in a few named styles, clipped to the screen. */
#include "ui/draw.h"

#include <curses.h>
#include <langinfo.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "ui/terminal.h"

#define SIDE_BY_SIDE_WIDTH 70
#define LINE_BYTES_LIMIT 8191

void draw_begin(void)
{
	erase();
	leaveok(stdscr, true);
}

void draw_cursor_at(int y, int x)
{
	leaveok(stdscr, false);
	move(y, x);
}

void draw_end(void)
{
	curs_set(!is_leaveok(stdscr));
	terminal_show();
}

const char *draw_symbol(const char *unicode, const char *ascii)
{
	return strcmp(nl_langinfo(CODESET), "UTF-8") != 0 ? ascii : unicode;
}

struct pen pen_at(struct area area, int row)
{
	bool exists = row >= 0 && row < area.height && area.width > 0;

	return (struct pen){ .y = area.top + row,
			     .x = area.left,
			     .end = area.left + (exists ? area.width : 0) };
}

void pen_cell(struct pen *pen, enum style style, const char *text, int width,
	      enum alignment alignment)
{
	scoped_buffer struct buffer fitted = { 0 };
	int cursor_y, cursor_x;

	width = MIN(width, pen_room(pen));
	if (width <= 0)
		return;
	text_append_fitted(&fitted, text, (size_t)width, alignment);
	getyx(stdscr, cursor_y, cursor_x);
	style_use(style);
	mvaddstr(pen->y, pen->x, buffer_text(&fitted));
	style_use(STYLE_PLAIN);
	move(cursor_y, cursor_x);
	pen->x += width;
}

void pen_write(struct pen *pen, enum style style, const char *text)
{
	pen_cell(pen, style, text, (int)text_width(text), ALIGN_LEFT);
}

/* The caller frees it. */
static char *format_text(const char *format, va_list arguments)
{
	scoped_buffer struct buffer text = { 0 };

	buffer_vprintf(&text, format, arguments);
	return must_asprintf("%.*s", LINE_BYTES_LIMIT, buffer_text(&text));
}

void pen_printf(struct pen *pen, enum style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	scoped_free char *text = format_text(format, arguments);

	va_end(arguments);
	pen_write(pen, style, text);
}

void pen_write_right(struct pen *pen, enum style style, const char *text)
{
	struct pen right = { .y = pen->y, .x = pen->end - (int)text_width(text), .end = pen->end };

	if (right.x < pen->x)
		return;
	pen->end = right.x;
	pen_write(&right, style, text);
}

void pen_repeat(struct pen *pen, enum style style, const char *symbol, int count)
{
	scoped_buffer struct buffer run = { 0 };

	for (int i = MIN(count, pen_room(pen)); i > 0; i--)
		buffer_puts(&run, symbol);
	pen_write(pen, style, buffer_text(&run));
}

void area_split(struct area area, struct area *left, struct area *right)
{
	*left = *right = area;
	if (area.width >= SIDE_BY_SIDE_WIDTH)
		left->width = area.width / 2 - 1;
	right->left = area.left + left->width + 2;
	right->width = area.width - left->width - 2;
}

struct area draw_title(struct area area, const char *title, const char *remark)
{
	struct pen pen = pen_at(area, 0);
	const char *rule = draw_symbol("─", "-");

	pen_repeat(&pen, STYLE_FAINT, rule, 2);
	pen_printf(&pen, STYLE_STRONG, " %s ", title);
	if (remark && (int)strlen(remark) <= pen_room(&pen))
		pen_printf(&pen, STYLE_FAINT, "%s ", remark);
	pen_repeat(&pen, STYLE_FAINT, rule, pen_room(&pen));
	area.top++;
	area.height--;
	return area;
}

struct part part_of(size_t count, int column, int width)
{
	size_t first = count * (size_t)column / (size_t)width;

	return (struct part){ .first = first,
			      .end = MAX(count * ((size_t)column + 1) / (size_t)width, first + 1) };
}

const char *bar_symbol(double fraction, int level, int height, bool has_floor)
{
	static const char *const symbols[][2] = { { " ", " " }, { "▁", "_" }, { "▂", "." },
						  { "▃", ":" }, { "▄", "-" }, { "▅", "=" },
						  { "▆", "+" }, { "▇", "*" }, { "█", "#" } };
	long eighths = MAX(lround(fraction * 8 * height), fraction > 0 || has_floor) - 8L * level;
	const char *const *symbol = symbols[CLAMP(eighths, 0, 8)];

	return draw_symbol(symbol[0], symbol[1]);
}

void lines_add(line_list *lines, enum style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vector_push(lines, (struct line){ .text = format_text(format, arguments), .style = style });
	va_end(arguments);
}

void lines_add_heading(line_list *lines, const char *heading)
{
	if (lines->count)
		lines_add(lines, STYLE_PLAIN, "%s", "");
	lines_add(lines, STYLE_HEADING, "%s", heading);
}

void lines_add_wrapped(line_list *lines, enum style style, const char *text, int width, int indent)
{
	int margin = 0;

	do {
		size_t length = text_first_line_size(text, (size_t)MAX(width - margin, 16),
						     (size_t)(indent - margin));

		lines_add(lines, style, "%*s%.*s", margin, "", (int)length, text);
		text += length;
		text += strspn(text, " ");
		margin = indent;
	} while (*text);
}

void lines_draw(const line_list *lines, struct area area, size_t first)
{
	for (size_t i = first; i < lines->count && (int)(i - first) < area.height; i++) {
		struct pen pen = pen_at(area, (int)(i - first));
		enum style style = lines->items[i].style;

		pen_write(&pen, style, lines->items[i].text);
		if (style == STYLE_SELECTED || style == STYLE_TITLES)
			pen_repeat(&pen, style, " ", pen_room(&pen));
	}
}

void lines_truncate(line_list *lines, size_t count)
{
	while (lines->count > count)
		free(lines->items[--lines->count].text);
}

void lines_free(line_list *lines)
{
	lines_truncate(lines, 0);
	vector_free(lines);
}
