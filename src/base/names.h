/* Interns short names, so that they compare and hash as pointers. All zeroes is an empty pool. */
#pragma once

#include <string.h>

#include "base/map.h"

#define NAME_POOL_LIMIT 262144

struct name_pool {
	struct map names;
};

/* The result lasts until the pool's map is cleared. */
static inline const char *name_intern(struct name_pool *pool, const char *name)
{
	size_t size = strlen(name) + 1;

	if (pool->names.count >= NAME_POOL_LIMIT && !map_find(&pool->names, name, size))
		return "[too many names]";
	return map_key(map_obtain(&pool->names, name, size, 0, NULL));
}
