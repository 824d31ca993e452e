/* `pxtop watch`: runs a session for months, into a store, and prints a line for what it finds. */
#pragma once

#include "session/session.h"

/* It takes over the keeper, which is opened first so that a second writer is refused at once. */
bool watch_run(struct session *session, struct keeper *keeper, const struct command_line *line,
	       const struct display *display, struct error *error);
