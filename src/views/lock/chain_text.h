/* Puts chains of waits into words. */
#pragma once

#include "views/lock/chains.h"

/* Appends "cache_lock", "mmap_lock of pid 812" or "the futex at 0x7f10 in flush". */
void chain_name_lock(const struct key *wait, struct buffer *out);
/* Appends "cache_lock, held by refresher (tid 812), which slept in cache_refresh". */
void chains_describe(const struct chains *chains, const struct link *first, struct buffer *out);
