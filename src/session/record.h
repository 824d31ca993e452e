/* Runs a session with no screen, and writes it to a perf.data file. */
#pragma once

#include "session/session.h"

bool record_run(struct session *session, const struct command_line *line,
		const struct display *display, struct error *error);
