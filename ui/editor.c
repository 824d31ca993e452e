/* Edits one line of text. */
#include "ui/editor.h"

#include <curses.h>
#include <string.h>

#define TYPED_LIMIT 1024
#define DELETE 127
#define BETWEEN_WORDS " ,/"

static bool continues_a_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

static size_t character_before(const char *text, size_t position)
{
	while (position && continues_a_character(text[--position]))
		continue;
	return position;
}

static size_t character_after(const char *text, size_t position)
{
	while (text[position] && continues_a_character(text[++position]))
		continue;
	return position;
}

static size_t word_before(const char *text, size_t position)
{
	while (position && strchr(BETWEEN_WORDS, text[position - 1]))
		position--;
	while (position && !strchr(BETWEEN_WORDS, text[position - 1]))
		position--;
	return position;
}

/* The cursor ends up where the removed bytes were. */
static void remove_between(struct editor *editor, size_t start, size_t end)
{
	struct buffer *text = &editor->text;

	if (start == end)
		return;
	editor->after = text->size - end;
	memmove(text->bytes + start, text->bytes + end, editor->after);
	buffer_truncate(text, start + editor->after);
}

static void insert(struct editor *editor, size_t position, char byte)
{
	if (editor->text.size >= TYPED_LIMIT)
		return;
	buffer_extend(&editor->text, 1);
	memmove(editor->text.bytes + position + 1, editor->text.bytes + position, editor->after);
	editor->text.bytes[position] = byte;
}

bool editor_handle_key(struct editor *editor, int key)
{
	const char *text = buffer_text(&editor->text);
	size_t size = editor->text.size, position = size - editor->after;

	if (key == KEY_LEFT || key == KEY_CONTROL('b'))
		editor->after = size - character_before(text, position);
	else if (key == KEY_RIGHT || key == KEY_CONTROL('f'))
		editor->after = size - character_after(text, position);
	else if (key == KEY_HOME || key == KEY_CONTROL('a'))
		editor->after = size;
	else if (key == KEY_END || key == KEY_CONTROL('e'))
		editor->after = 0;
	else if (key == KEY_BACKSPACE || key == DELETE || key == KEY_CONTROL('h'))
		remove_between(editor, character_before(text, position), position);
	else if (key == KEY_DC || key == KEY_CONTROL('d'))
		remove_between(editor, position, character_after(text, position));
	else if (key == KEY_CONTROL('w'))
		remove_between(editor, word_before(text, position), position);
	else if (key == KEY_CONTROL('u'))
		remove_between(editor, 0, position);
	else if (key == KEY_CONTROL('k'))
		remove_between(editor, position, size);
	else if (key >= ' ' && key <= UINT8_MAX)
		insert(editor, position, (char)key);
	else
		return false;
	return true;
}

void editor_set(struct editor *editor, const char *text)
{
	buffer_truncate(&editor->text, 0);
	buffer_puts(&editor->text, text);
	editor->after = 0;
}

void editor_draw(const struct editor *editor, struct pen *pen, int width, bool is_active)
{
	const char *text = buffer_text(&editor->text);
	scoped_free char *before =
		must_asprintf("%.*s", (int)(editor->text.size - editor->after), text);
	size_t first = 0;

	width = MIN(width, pen_room(pen)) - 2;
	while (is_active && before[first] && (int)text_width(before + first) >= width - 1)
		first = character_after(before, first);
	pen_write(pen, STYLE_FAINT, "[");
	if (is_active && width > 0)
		draw_cursor_at(pen->y, pen->x + (int)text_width(before + first));
	pen_cell(pen, is_active ? STYLE_HEADING : STYLE_STRONG, text + first, width, ALIGN_LEFT);
	pen_write(pen, STYLE_FAINT, "]");
}
