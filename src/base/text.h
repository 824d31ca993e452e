/* Untrusted names made safe to show, and lists of words. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/buffer.h"
#include "base/vector.h"

/* Decodes one UTF-8 character and returns its size, or 0 if the bytes are not valid UTF-8. */
size_t utf8_decode(const char *text, uint32_t *code);
/* True for characters that move the cursor, start a terminal command or reorder a line. */
bool is_control(uint32_t code);

/* Appends text with controls, invalid bytes and what the locale cannot show written as \xNN. */
void text_append_safe(struct buffer *out, const char *text);
/* The same for a file that programs read, which is UTF-8 in any locale. */
void text_append_utf8(struct buffer *out, const char *text);
/* The terminal columns that text_append_safe() would fill. */
size_t text_width(const char *text);

/* What stands for the part of a text that is cut off. It is one column wide. */
const char *text_cut_mark(void);
/*
 * The bytes of a text that go on a line of `width` columns. It breaks at the last blank, unless
 * that is within the first `least_size` bytes.
 */
size_t text_first_line_size(const char *text, size_t width, size_t least_size);

enum alignment {
	ALIGN_LEFT,
	ALIGN_RIGHT,
};

/* Appends safe text that fills exactly `width` columns: padded, or cut and ended with a mark. */
void text_append_fitted(struct buffer *out, const char *text, size_t width,
			enum alignment alignment);

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
/* What follows the last slash. */
const char *base_name(const char *path);
/* Copies at most `size - 1` bytes from a source that may lack its NUL, and zeroes the rest. */
void copy_name(char *destination, const char *source, size_t size);

typedef VECTOR(char *) word_list;

/* Appends copies of the non-empty words between any of the separators. */
void words_split(word_list *words, const char *text, const char *separators);
void words_free(word_list *words);

static inline const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t");
}
