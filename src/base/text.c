/* Untrusted names made safe to show, and lists of words. */
#include "base/text.h"

#include <langinfo.h>
#include <string.h>
#include <wchar.h>

size_t utf8_decode(const char *text, uint32_t *code)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	*code = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;

	size_t size = 2;

	if (bytes[0] >= 0xf0)
		size = 4;
	else if (bytes[0] >= 0xe0)
		size = 3;
	*code &= 0x7fU >> size;
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}
	if (*code < smallest[size] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return size;
}

bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
	       code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

static bool locale_is_utf8(void)
{
	return !strcmp(nl_langinfo(CODESET), "UTF-8");
}

/* One step through a text: a character that can be shown, or a byte that must be escaped. */
struct glyph {
	size_t size;
	size_t width;
	bool escaped;
};

static struct glyph next_glyph(const char *text)
{
	uint32_t code;
	size_t size = utf8_decode(text, &code);

	if (size && !is_control(code)) {
		int width = size == 1 ? 1 : -1;

		if (size > 1 && locale_is_utf8())
			width = wcwidth((wchar_t)code);
		if (width >= 0)
			return (struct glyph){ .size = size, .width = (size_t)width };
	}
	return (struct glyph){ .size = 1, .width = strlen("\\xNN"), .escaped = true };
}

/* Appends whole glyphs while they fit, and returns the columns used. */
static size_t append_glyphs(struct buffer *out, const char *text, size_t room)
{
	size_t used = 0;

	while (*text) {
		struct glyph glyph = next_glyph(text);

		if (glyph.width > room - used)
			break;
		if (out && glyph.escaped)
			buffer_printf(out, "\\x%02x", (uint8_t)*text);
		else if (out)
			buffer_append(out, text, glyph.size);
		used += glyph.width;
		text += glyph.size;
	}
	return used;
}

void text_append_safe(struct buffer *out, const char *text)
{
	append_glyphs(out, text, SIZE_MAX);
}

void text_append_utf8(struct buffer *out, const char *text)
{
	while (*text) {
		uint32_t code;
		size_t size = utf8_decode(text, &code);

		if (!size || is_control(code)) {
			buffer_printf(out, "\\x%02x", (uint8_t)*text++);
			continue;
		}
		buffer_append(out, text, size);
		text += size;
	}
}

size_t text_width(const char *text)
{
	return append_glyphs(NULL, text, SIZE_MAX);
}

const char *text_cut_mark(void)
{
	return locale_is_utf8() ? "…" : ">";
}

size_t text_first_line_size(const char *text, size_t width, size_t least_size)
{
	size_t size = 0, used = 0, blank = 0;

	while (text[size]) {
		struct glyph glyph = next_glyph(text + size);

		if (text[size] == ' ')
			blank = size;
		if (size && used + glyph.width > width)
			return blank > least_size ? blank : size;
		used += glyph.width;
		size += glyph.size;
	}
	return size;
}

void text_append_fitted(struct buffer *out, const char *text, size_t width,
			enum alignment alignment)
{
	size_t used = text_width(text);

	if (!width)
		return;
	if (used > width) {
		used = append_glyphs(out, text, width - 1) + 1;
		buffer_puts(out, text_cut_mark());
		buffer_repeat(out, ' ', width - used);
		return;
	}
	if (alignment == ALIGN_RIGHT)
		buffer_repeat(out, ' ', width - used);
	text_append_safe(out, text);
	if (alignment == ALIGN_LEFT)
		buffer_repeat(out, ' ', width - used);
}

bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

void copy_name(char *destination, const char *source, size_t size)
{
	size_t length = strnlen(source, size - 1);

	memcpy(destination, source, length);
	memset(destination + length, 0, size - length);
}

void words_split(word_list *words, const char *text, const char *separators)
{
	for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
		size_t length = strcspn(text, separators);

		vector_push(words, must_asprintf("%.*s", (int)length, text));
		text += length;
	}
}

void words_free(word_list *words)
{
	vector_for_each(word, words)
		free(*word);
	vector_free(words);
}
