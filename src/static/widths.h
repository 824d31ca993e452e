/* How many columns each Unicode character takes. list_widths.c writes the table. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A run ends where the next begins. The first begins at 0, and the last has no end. */
struct width_run {
	uint32_t first;
	int width; /* -1 for characters that cannot be printed */
};

extern const struct width_run width_runs[];
extern const size_t width_run_count;
