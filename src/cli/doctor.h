/* `pxtop doctor`: what works on this machine, what does not, and the remedy. */
#pragma once

#include "session/request.h"

/* Returns whether every view can run. */
bool doctor_run(FILE *out, const struct request *request);
