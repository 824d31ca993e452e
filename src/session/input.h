/* Opens the recording that a command line names, as a data set that is ready to play. */
#pragma once

#include "session/command_line.h"
#include "session/progress_bar.h"

/*
 * It fails if the recording has none of the display's views. If the user has named none, it adds
 * those that the recording has beside the default ones. The arguments must outlive the data set.
 */
struct dataset *input_open(struct command_line *line, struct display *display,
			   struct progress_bar *bar, struct error *error);
/* Chooses the part to play, and plays what comes before it. */
bool input_begin(struct dataset *dataset, const struct command_line *line, struct error *error);
