/* Shortens names of any language by their punctuation alone, since a cell has only their text. */
#include "symbols/short_name.h"

#include <ctype.h>

#define CALLEE_SEPARATOR " > "
#define OPERATOR "operator"

static void drop_offset(struct buffer *text)
{
	const char *start = buffer_text(text), *plus = strrchr(start, '+');

	if (!plus || !starts_with(plus, "+0x"))
		return;

	const char *digits = plus + strlen("+0x");

	if (!digits[strspn(digits, "0123456789abcdef")])
		buffer_truncate(text, (size_t)(plus - start));
}

/* The brackets of "operator<<" and "operator()" enclose nothing. Returns 0 for any other text. */
static size_t operator_length(const char *text)
{
	if (!starts_with(text, OPERATOR))
		return 0;

	const char *sign = text + strlen(OPERATOR);

	if (starts_with(sign, "()") || starts_with(sign, "[]"))
		return strlen(OPERATOR) + 2;
	return strlen(OPERATOR) + strspn(sign, "<>=-*");
}

/* Of the bracket at `text` and all up to its partner. One that is never closed is only itself. */
static size_t bracketed_length(const char *text)
{
	uint32_t depth = 0;

	for (const char *next = text; *next;) {
		if (operator_length(next) || starts_with(next, "->")) {
			next += MAX(operator_length(next), strlen("->"));
			continue;
		}
		if (strchr("<([{", *next))
			depth++;
		else if (strchr(">)]}", *next) && !--depth)
			return (size_t)(next + 1 - text);
		next++;
	}
	return 1;
}

static bool ends_word(char last)
{
	return isalnum((unsigned char)last) || last == '_';
}

/*
 * Only a bracket that follows a word holds arguments. The others are part of a name: Python's
 * <module>, Rust's <T as Trait>::f, Go's (*Store).Get and C++'s (anonymous namespace).
 */
void name_without_arguments(struct buffer *out, const char *name)
{
	char last = ' ';

	while (*name) {
		size_t length = operator_length(name);

		if (!length && strchr("<([", *name) && ends_word(last) &&
		    bracketed_length(name) > 1) {
			name += bracketed_length(name);
			continue;
		}
		length = MAX(length, 1);
		buffer_append(out, name, length);
		last = name[length - 1];
		name += length;
	}
}

/* These follow a function's name, and say nothing without it. */
static bool is_suffix(const char *part)
{
	static const char *const suffixes[] = { "cold", "constprop", "isra", "js",	"llvm",
						"part", "py",	     "so",   "lto_priv" };

	if (isdigit((unsigned char)*part) || starts_with(part, "{") ||
	    starts_with(part, OPERATOR "()"))
		return true;
	if (starts_with(part, "func") && isdigit((unsigned char)part[strlen("func")]))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		if (starts_with(part, suffixes[i]) && !ends_word(part[strlen(suffixes[i])]))
			return true;
	}
	return false;
}

/* What follows its outermost namespace, package or class; NULL if it has none. */
static const char *skip_scope(const char *name)
{
	while (*name) {
		size_t separator = 0;

		if (starts_with(name, "::"))
			separator = 2;
		else if (*name == '.' || *name == '/')
			separator = 1;
		if (separator && name[separator] && !is_suffix(name + separator))
			return name + separator;
		if (operator_length(name))
			name += operator_length(name);
		else if (strchr("<([{", *name))
			name += bracketed_length(name);
		else
			name += MAX(separator, 1);
	}
	return NULL;
}

/* Drops outer scopes while the name is too wide, but keeps the class. */
static const char *skip_outer_scopes(const char *name, size_t width)
{
	const char *inner = skip_scope(name);

	while (inner && skip_scope(inner) && text_width(name) > width) {
		name = inner;
		inner = skip_scope(name);
	}
	return name;
}

/* Leaves the caller in `bare`, and returns the callee, or NULL. */
static const char *split_place(struct buffer *bare, const char *text)
{
	name_without_arguments(bare, text);
	drop_offset(bare);

	char *separator = bare->size ? strstr(bare->bytes, CALLEE_SEPARATOR) : NULL;

	if (!separator)
		return NULL;
	*separator = '\0';
	return separator + strlen(CALLEE_SEPARATOR);
}

static void shorten_scopes(struct buffer *out, const char *text, size_t width)
{
	scoped_buffer struct buffer bare = { 0 };
	const char *callee = split_place(&bare, text);
	const char *caller = skip_outer_scopes(buffer_text(&bare), 0);

	if (callee) {
		callee = skip_outer_scopes(callee, 0);

		size_t tail = strlen(CALLEE_SEPARATOR) + text_width(callee);

		if (text_width(caller) + tail <= width) {
			buffer_printf(out, "%s" CALLEE_SEPARATOR "%s",
				      skip_outer_scopes(buffer_text(&bare), width - tail), callee);
			return;
		}
	}
	if (text_width(caller) > width && skip_scope(caller))
		buffer_puts(out, skip_scope(caller));
	else
		buffer_puts(out, skip_outer_scopes(buffer_text(&bare), width));
}

void name_shorten(struct buffer *out, const char *text, size_t width)
{
	scoped_buffer struct buffer name = { 0 };

	buffer_puts(&name, text);
	if (text_width(text) > width)
		drop_offset(&name);
	if (text_width(buffer_text(&name)) > width)
		shorten_scopes(out, text, width);
	else
		buffer_puts(out, buffer_text(&name));
}

size_t name_essential_width(const char *text)
{
	scoped_buffer struct buffer bare = { 0 };

	split_place(&bare, text);
	return text_width(skip_outer_scopes(buffer_text(&bare), 0));
}
