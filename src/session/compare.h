/* Plays the two sides of `pxtop diff`, and compares them. */
#pragma once

#include "diff/comparison.h"
#include "session/command_line.h"

/* The comparison starts as all zeroes, and the caller frees it even on failure. */
bool compare_sides(const struct command_line *line, const struct display *display,
		   struct comparison *comparison, struct error *error);
