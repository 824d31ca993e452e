/* The hardware engine's events. Its decoder is memory_decoder. */
#pragma once

#include "collect/perf/decoder.h"

/* Opens those that the options choose. Fails if any is missing or refused. */
bool hardware_open_events(struct evlist *evlist, const struct evlist_plan *plan,
			  struct error *error);
/* Whether sysfs lists such events, and the kernel lets them be opened. */
bool hardware_is_usable(const struct context *ctx, struct error *error);
/* For `-e list`. */
bool hardware_list_events(FILE *out, const struct memory_options *options, struct error *error);
