/* Completes and checks the arguments, once the whole command line has been read. */
#pragma once

#include "cli/options.h"

/* Adds a view to those that are named. For a recording, it adds those that the view is made of. */
void arguments_add_view(struct arguments *arguments, const struct view *view);
/* Chooses the defaults that depend on other options, and refuses options that conflict. */
bool arguments_finish(struct arguments *arguments, struct error *error);
/* Call these once it is known whether the run is on the screen. */
void arguments_choose_overhead(struct arguments *arguments);
void arguments_choose_report(struct arguments *arguments);
/* Without --format, a known extension of the output's name chooses the format. */
void arguments_choose_format(struct arguments *arguments);
