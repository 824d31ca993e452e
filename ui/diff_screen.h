/* A comparison on the terminal: its changes, and each view's table and differential flame graph. */
#pragma once

#include "diff/comparison.h"
#include "session/command_line.h"

bool diff_screen_run(const struct comparison *comparison, const struct screen_options *options,
		     struct error *error);
