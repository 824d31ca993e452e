/*
 * Caches blocks of mapped files, for the decoding of their code. Only a miss costs a call of the
 * watchdog.
 */
#pragma once

#include "base/map.h"

struct code_file {
	int path_fd;
	uint64_t device, inode;
	uint64_t version; /* differs between files, and changes with the contents */
};

/* All zeroes is empty. */
struct code_cache {
	struct map blocks; /* least recently used first */
};

/* False unless it has read all of them. */
bool code_cache_read(struct code_cache *cache, const struct code_file *file, uint64_t offset,
		     void *bytes, size_t size);
void code_cache_clear(struct code_cache *cache);
