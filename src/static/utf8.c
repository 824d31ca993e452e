/*
 * UTF-8 with no locale files. glibc reads its only UTF-8 locales from disk, and for other character
 * sets loads gconv modules, which must match its own version. So the real locale stays "C", and
 * these answer for it. They are the functions that pxtop and ncurses call on the way to the screen.
 */
#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "base/charset.h"
#include "base/text.h"
#include "static/widths.h"
#include "static/wrap.h"

#define LONGEST_CHARACTER 4
#define INVALID ((size_t)-1)
#define INCOMPLETE ((size_t)-2)

WRAP(setlocale);
WRAP(nl_langinfo);
WRAP(wcwidth);
WRAP(iswprint);
WRAP(mbrtowc);
WRAP(wcrtomb);

static bool is_utf8;

/* No other locale is "installed", so charset_adopt() asks for this one if the user's is UTF-8. */
char *__wrap_setlocale(int category, const char *name)
{
	static char utf8_name[] = PLAIN_UTF8_LOCALE;

	if (name && strcmp(name, utf8_name) != 0)
		return NULL;
	if (name)
		is_utf8 = true;
	return is_utf8 ? utf8_name : __real_setlocale(category, NULL);
}

char *__wrap_nl_langinfo(nl_item item)
{
	static char codeset[] = "UTF-8";

	return is_utf8 && item == CODESET ? codeset : __real_nl_langinfo(item);
}

int __wrap_wcwidth(wchar_t code)
{
	size_t low = 0, high = width_run_count;

	if (!is_utf8)
		return __real_wcwidth(code);
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (width_runs[middle].first <= (uint32_t)code)
			low = middle;
		else
			high = middle;
	}
	return width_runs[low].width;
}

int __wrap_iswprint(wint_t code)
{
	return code && __wrap_wcwidth((wchar_t)code) >= 0;
}

static size_t size_announced_by(uint8_t first_byte)
{
	if (first_byte >= 0xf0)
		return 4;
	if (first_byte >= 0xe0)
		return 3;
	return first_byte >= 0xc0 ? 2 : 1;
}

/* It keeps no state: after INCOMPLETE, ncurses starts again from the character's first byte. */
size_t __wrap_mbrtowc(wchar_t *result, const char *bytes, size_t size, mbstate_t *state)
{
	char character[LONGEST_CHARACTER + 1] = { 0 };
	uint32_t code;

	if (!is_utf8 || !bytes)
		return __real_mbrtowc(result, bytes, size, state);
	if (!size || size < size_announced_by((uint8_t)bytes[0]))
		return INCOMPLETE;
	memcpy(character, bytes, size_announced_by((uint8_t)bytes[0]));

	size_t used = utf8_decode(character, &code);

	if (!used) {
		errno = EILSEQ;
		return INVALID;
	}
	if (result)
		*result = (wchar_t)code;
	return code ? used : 0;
}

size_t __wrap_wcrtomb(char *bytes, wchar_t character, mbstate_t *state)
{
	static const uint8_t first_bits[] = { [2] = 0xc0, [3] = 0xe0, [4] = 0xf0 };
	uint32_t code = (uint32_t)character;
	size_t size = 2;

	if (!is_utf8 || !bytes || code < 0x80)
		return __real_wcrtomb(bytes, character, state);
	if (code >= 0x10000)
		size = 4;
	else if (code >= 0x800)
		size = 3;
	for (size_t i = size - 1; i > 0; i--) {
		bytes[i] = (char)(0x80 | (code & 0x3f));
		code >>= 6;
	}
	bytes[0] = (char)(first_bits[size] | code);
	return size;
}
