/* `pxtop diff`. */
#pragma once

#include "cli/options.h"

/* Returns the exit status. It prints its own errors. */
int diff_run(const struct arguments *arguments);
