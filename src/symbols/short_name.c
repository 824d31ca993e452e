/* Shortens names of any language by their punctuation alone, since a cell has only their text. */
#include "symbols/short_name.h"

#include <ctype.h>

#define CALLEE_SEPARATOR " > "
#define NAMED_CALLER " under " /* after the address of a function that has no name */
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

static bool is_in_word(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_';
}

/*
 * The brackets of "operator<<" and "operator()" enclose nothing. `before` is the byte before the
 * text. Returns 0 for any other text, such as the end of "join_operator<T>".
 */
static size_t operator_length(const char *text, char before)
{
	if (is_in_word(before) || !starts_with(text, OPERATOR))
		return 0;

	const char *sign = text + strlen(OPERATOR);

	if (starts_with(sign, "()") || starts_with(sign, "[]"))
		return strlen(OPERATOR) + 2;
	return strlen(OPERATOR) + strspn(sign, "<>=-*");
}

/* Of the bracket at `text` and all up to its partner; 0 if it is never closed. */
static size_t bracketed_length(const char *text)
{
	uint32_t depth = 1;

	for (const char *next = text + 1; *next;) {
		size_t skipped = starts_with(next, "->") ? 2 : operator_length(next, next[-1]);

		if (!skipped && strchr("<([{", *next))
			depth++;
		else if (!skipped && strchr(">)]}", *next) && !--depth)
			return (size_t)(next + 1 - text);
		next += MAX(skipped, 1);
	}
	return 0;
}

/* The bracket with which arguments open right after a word, as in Rust's f::<T>; or NULL. */
static const char *find_arguments(const char *text)
{
	if (starts_with(text, "::<") && !starts_with(text, "::<impl "))
		return text + strlen("::");
	return strchr("<([", *text) ? text : NULL;
}

/*
 * Only a bracket that follows a word holds arguments. The others are part of a name: Python's
 * <module>, Rust's <T as Trait>::f, Go's (*Store).Get and C++'s (anonymous namespace). From one
 * that is never closed the rest stays as it is, which keeps the work linear.
 */
void name_without_arguments(struct buffer *out, const char *name)
{
	char last = ' ';

	while (*name) {
		size_t sign = operator_length(name, last), length = MAX(sign, 1);
		const char *bracket = is_in_word(last) ? find_arguments(name) : NULL;

		if (bracket) {
			size_t arguments = bracketed_length(bracket);

			if (arguments) {
				name = bracket + arguments;
				continue;
			}
			length = strlen(name);
		}
		buffer_append(out, name, length);
		/* An operator is a word too. */
		last = name[sign ? 0 : length - 1];
		name += length;
	}
}

/* What compilers add to a function's name, and the extensions of files. Each may end in digits. */
static bool is_suffix(const char *part)
{
	static const char *const suffixes[] = {
		"_omp_fn", "abi",  "cold", "constprop",	 "deferwrap", "func", "gowrap", "isra",
		"js",	   "llvm", "part", "localalias", "lto_priv",  "py",   "so",	"",
	};

	if (starts_with(part, "{") || starts_with(part, OPERATOR "()"))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		if (!starts_with(part, suffixes[i]))
			continue;

		const char *end = part + strlen(suffixes[i]);

		end += strspn(end, "0123456789");
		if (end > part && !is_in_word(*end))
			return true;
	}
	return false;
}

/* What follows its outermost namespace, package or class; NULL if it has none. */
static const char *skip_scope(const char *name)
{
	char before = ' ';

	for (const char *next = name; *next; before = next[-1]) {
		size_t separator = 0, step = operator_length(next, before);

		if (starts_with(next, "::"))
			separator = 2;
		else if (*next == '.' || *next == '/')
			separator = 1;
		if (separator && next[separator] && !is_suffix(next + separator))
			return next + separator;
		if (strchr("<([{", *next)) {
			step = bracketed_length(next);
			if (!step)
				return NULL;
		}
		next += MAX(step, MAX(separator, 1));
	}
	return NULL;
}

/* Drops outer scopes while the name is too wide, but keeps the class. */
static const char *skip_outer_scopes(const char *name, size_t width)
{
	const char *inner = skip_scope(name);
	size_t name_width = text_width(name);

	while (inner && name_width > width && skip_scope(inner)) {
		scoped_free char *scope = must_asprintf("%.*s", (int)(inner - name), name);

		name_width -= text_width(scope);
		name = inner;
		inner = skip_scope(name);
	}
	return name;
}

/* A perf map has the source after the name: "py::serve:/srv/app.py", "JS:*serve /srv/app.js:8". */
static void drop_source_path(struct buffer *text)
{
	const char *start = buffer_text(text);
	const char *path = strstr(start, ":/");

	if (!path)
		path = strstr(start, " /");
	if (path && path > start)
		buffer_truncate(text, (size_t)(path - start));
}

/* Gives the two functions of a place, bare of all but their scopes. The callee may stay empty. */
static void split_place(const char *text, struct buffer *bare, struct buffer *callee)
{
	const char *named_caller = strstr(text, NAMED_CALLER);

	name_without_arguments(bare, named_caller ? named_caller + 1 : text);
	drop_offset(bare);

	const char *separator = strstr(buffer_text(bare), CALLEE_SEPARATOR);

	if (separator) {
		buffer_puts(callee, separator + strlen(CALLEE_SEPARATOR));
		buffer_truncate(bare, (size_t)(separator - bare->bytes));
	}
	drop_source_path(bare);
	drop_offset(bare);
}

static void shorten_scopes(struct buffer *out, const char *text, size_t width)
{
	scoped_buffer struct buffer bare = { 0 };
	scoped_buffer struct buffer bare_callee = { 0 };

	split_place(text, &bare, &bare_callee);

	const char *caller = skip_outer_scopes(buffer_text(&bare), 0);

	if (bare_callee.size) {
		const char *callee = skip_outer_scopes(bare_callee.bytes, 0);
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
	scoped_buffer struct buffer callee = { 0 };

	split_place(text, &bare, &callee);
	return text_width(skip_outer_scopes(buffer_text(&bare), 0));
}
