/* The languages that a frame of a process can be in. */
#pragma once

/* Recordings store these by number. The kernel's frames are native too. */
enum language {
	LANGUAGE_NATIVE,
	LANGUAGE_GO,
	LANGUAGE_PYTHON,
	LANGUAGE_JAVA,
	LANGUAGE_JAVASCRIPT,
	LANGUAGES,
};

/* As JSON and the reason rules spell it. */
static inline const char *language_name(enum language language)
{
	static const char *const names[LANGUAGES] = { [LANGUAGE_NATIVE] = "native",
						      [LANGUAGE_GO] = "go",
						      [LANGUAGE_PYTHON] = "python",
						      [LANGUAGE_JAVA] = "java",
						      [LANGUAGE_JAVASCRIPT] = "javascript" };

	return names[language];
}
