/* Runs a session on the terminal. */
#pragma once

#include "session/session.h"

/* The keys change the request's settings. */
bool screen_run(struct session *session, struct request *request, struct error *error);
