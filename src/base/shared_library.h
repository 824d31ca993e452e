/* Libraries that are loaded only by the runs that need them. */
#pragma once

#include "base/error.h"

struct shared_library {
	const char *file, *package;
	const char *newest_function; /* of those that pxtop calls: a library with it has them all */
	const char *needed_by;	     /* an option */
};

/* Returns a handle for dlsym(), which is never closed; or NULL. */
void *shared_library_load(const struct shared_library *library, struct error *error);
