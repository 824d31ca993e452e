/* Runs a session with no screen, and prints its snapshots. */
#pragma once

#include "session/session.h"

bool batch_run(struct session *session, const struct command_line *line,
	       const struct display *display, struct error *error);
