/* `pxtop doctor`: what works on this machine, what does not, and the remedy. */
#pragma once

#include "session/command_line.h"

/* Returns whether every view can run. */
bool doctor_run(FILE *out, const struct command_line *line);
