/* Runs a session on the terminal. */
#pragma once

#include "session/session.h"

/* The keys change the display. */
bool screen_run(struct session *session, const struct command_line *line, struct display *display,
		struct error *error);
