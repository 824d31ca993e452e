/* `pxtop info`: what a recording holds, and which views can show it. */
#pragma once

#include "session/command_line.h"

bool info_run(FILE *out, const struct command_line *line, struct error *error);
