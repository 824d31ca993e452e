/* Guesses which known word a mistyped one was meant to be. */
#pragma once

#include <stddef.h>

struct guess {
	const char *typed;
	const char *nearest; /* NULL while none is near enough */
	size_t distance;
};

/* Call it for each known word, with `typed` set. The nearest is borrowed. */
void guess_consider(struct guess *guess, const char *known);

struct guess_text {
	char text[64];
};

/* " (did you mean PREFIXWORD?)", or nothing. */
struct guess_text guess_describe(const struct guess *guess, const char *prefix);
