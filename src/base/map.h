/*
 * A hash map from keys of any size to values that it allocates. Keys are compared as bytes, so a
 * struct used as a key has no padding. Values never move, and are visited in order of insertion.
 * All zeroes is an empty map.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry;

struct map {
	struct map_entry **buckets;
	size_t bucket_count;
	size_t count;
	struct map_entry *oldest, *newest;
};

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);

/* The key's value, or NULL. */
void *map_find(const struct map *map, const void *key, size_t key_size);
/* The key's value, made of zeroes if it was missing. `created` may be NULL. */
void *map_obtain(struct map *map, const void *key, size_t key_size, size_t value_size,
		 bool *created);
/* The map's copy of a value's key, aligned for any integer. */
const void *map_key(const void *value);
/* Frees the value and its key. */
void map_remove(struct map *map, void *value);
/* Makes a value the last to be visited, so that a map can serve as an LRU list. */
void map_touch(struct map *map, void *value);
/* Frees all values and leaves the map empty. */
void map_clear(struct map *map);
/* The same for a map that may be huge. The screen may answer keys meanwhile. */
void map_clear_large(struct map *map);
/* Gives back the room of values that were removed. */
void map_shrink(struct map *map);

void *map_first(const struct map *map);
/* NULL after the last value, and for NULL. */
void *map_next(const void *value);

/* The same two, from the other end. */
void *map_last(const struct map *map);
void *map_previous(const void *value);

/* The body may remove the value that it is given. */
#define map_for_each(type, value, map)                                                             \
	for (__typeof__(type) *value = map_first(map), *value##_next = map_next(value); value;     \
	     value = value##_next, value##_next = map_next(value))
