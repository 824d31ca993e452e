/* Matches and checks the patterns of data/reasons. fnmatch() would misread operator[]. */
#include "symbols/name_pattern.h"

#include <string.h>

#include "base/text.h"

/*
 * Whether the name ends here, or goes on only with a clone's suffix, a version or parameters.
 * strchr() finds the NUL too.
 */
static bool ends_name(const char *rest)
{
	return strchr(".@(", *rest);
}

bool pattern_matches(const char *pattern, const char *name)
{
	size_t length = strcspn(pattern, "*");

	if (strncmp(pattern, name, length) != 0)
		return false;
	if (!pattern[length])
		return ends_name(name + length);
	/* Each piece between two stars matches at its first occurrence. */
	for (;;) {
		name += length;
		pattern += length + 1;
		length = strcspn(pattern, "*");
		if (!pattern[length])
			break;
		name = memmem(name, strlen(name), pattern, length);
		if (!name)
			return false;
	}
	/* The piece after the last star must end the name. */
	if (!length)
		return true;
	for (; (name = strstr(name, pattern)); name++) {
		if (ends_name(name + length))
			return true;
	}
	return false;
}

bool pattern_names_library(const char *pattern)
{
	return ends_with(pattern, ".so") || strstr(pattern, ".so*") || strstr(pattern, ".so.");
}

static size_t count_of(const char *text, char letter)
{
	size_t count = 0;

	for (; *text; text++) {
		if (*text == letter)
			count++;
	}
	return count;
}

/* Why no frame can have such a name, or NULL. */
static const char *flaw_in(const char *pattern)
{
	bool is_operator = strstr(pattern, "operator"), is_partial = strchr(pattern, '*');
	const char *colon = strchr(pattern, ':');

	if (!*pattern)
		return "a name must follow its prefix with no blank";
	if (strpbrk(pattern, "\"'`") && !strchr(pattern, '<'))
		return "a name has no quotes";
	if (strstr(pattern, "+0x") || ends_with(pattern, "_[k]") || ends_with(pattern, "_[i]"))
		return "give the function's name alone, with no offset or suffix";
	if (starts_with(pattern, "_ZN") || starts_with(pattern, "_RN"))
		return "give the demangled name";
	if (colon && colon[1] != ':' && colon[1] != '*' && !strchr(pattern, '[') &&
	    colon == pattern + strspn(pattern, "abcdefghijklmnopqrstuvwxyz"))
		return "the prefixes are kernel:, user:, futex:, parked: and waker:";
	/* The name of a C++ operator can hold any of the characters that are checked below. */
	if (is_operator)
		return NULL;
	if (strpbrk(pattern, "?^|\\;") || ends_with(pattern, "$"))
		return "the only wildcard is *";
	if (ends_with(pattern, ")"))
		return "a name has no parameters";
	if (!is_partial && (count_of(pattern, '(') != count_of(pattern, ')') ||
			    count_of(pattern, '<') != count_of(pattern, '>')))
		return "blanks and commas end a name, so write * in their place";
	return NULL;
}

bool pattern_prepare(char *pattern, struct error *error)
{
	if (ends_with(pattern, "()") && !ends_with(pattern, "operator()"))
		pattern[strlen(pattern) - strlen("()")] = '\0';

	const char *flaw = flaw_in(pattern);

	if (flaw)
		return fail(error, "'%.80s' can never match: %s", pattern, flaw);
	return true;
}
