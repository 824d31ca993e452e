/* Makes names the same from run to run, and from build to build. */
#pragma once

#include "diff/comparison.h"

/* A program that has another name after, as shop-1.2 for shop-1.1. Both are empty for none. */
struct renaming {
	char names[SIDES][COMM_SIZE];
};

/* The two are one if each is the busiest of its target, and the other side has no such program. */
struct renaming renaming_find(const struct compared_side sides[SIDES]);

/*
 * Appends a name or a phrase without its addresses, offsets, and the suffixes of compilers, such as
 * .isra.0. A program's old name becomes its new one.
 */
void name_append_stable(struct buffer *out, const char *text, const struct renaming *renaming);
/* The same for a thread's name, which also loses its number in its pool. */
void name_append_thread(struct buffer *out, const char *comm, const char *process,
			const struct renaming *renaming);
