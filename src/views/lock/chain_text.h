/* Puts chains of waits into words. */
#pragma once

#include "views/lock/chains.h"

/* Appends "cache_lock, held by refresher (tid 812), which slept in cache_refresh", and so on. */
void chains_describe(const struct chains *chains, const struct link *first, struct buffer *out);
/* "waited for the disk", or "waits for the disk". */
const char *reason_phrase(enum reason reason, bool is_open);
