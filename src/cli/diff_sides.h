/* The two operands of diff. */
#pragma once

#include "session/command_line.h"

/*
 * Each is FILE or FILE@TIMES, or if the line has an input, TIMES of that. TIMES is SINCE..UNTIL, of
 * which either may be empty, or one time, for the five minutes from then.
 */
bool diff_sides_parse(struct command_line *line, const word_list *operands, struct error *error);
