/* The character set of the user's terminal. */
#include "base/charset.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static const char *locale_name(void)
{
	static const char *const variables[] = { "LC_ALL", "LC_CTYPE", "LANG" };

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const char *name = getenv(variables[i]);

		if (name && *name)
			return name;
	}
	return "C";
}

/* ssh passes on the name of the user's locale, which a server seldom has installed. */
void charset_adopt(void)
{
	const char *name = locale_name();

	if (!setlocale(LC_CTYPE, "") && (strcasestr(name, "UTF-8") || strcasestr(name, "UTF8")))
		setlocale(LC_CTYPE, PLAIN_UTF8_LOCALE);
}
