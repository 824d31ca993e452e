/* `pxtop info` of a store. */
#pragma once

#include "session/command_line.h"

bool store_info_run(FILE *out, const struct command_line *line, struct error *error);
