/* A growable array of any type. All zeroes is an empty vector. */
#pragma once

#include <stdlib.h>

#include "base/memory.h"

#define VECTOR(type)                                                                               \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	}

static inline void *vector_make_room(void *items, size_t count, size_t *capacity, size_t item_size)
{
	if (count < *capacity)
		return items;
	*capacity = MAX(count * 2, 4);
	return must_reallocarray(items, *capacity, item_size);
}

/* Appends a value, which may be a compound literal. Pointers into the vector become invalid. */
#define vector_push(vector, ...)                                                                   \
	do {                                                                                       \
		(vector)->items = vector_make_room((vector)->items, (vector)->count,               \
						   &(vector)->capacity, sizeof(*(vector)->items)); \
		(vector)->items[(vector)->count] = (__VA_ARGS__);                                  \
		(vector)->count++;                                                                 \
	} while (0)

#define vector_for_each(item, vector)                                                              \
	for (__typeof__(*(vector)->items) *item = (vector)->items;                                 \
	     item && item < (vector)->items + (vector)->count; item++)

#define vector_sort(vector, compare)                                                               \
	do {                                                                                       \
		if ((vector)->count > 1)                                                           \
			qsort((vector)->items, (vector)->count, sizeof(*(vector)->items),          \
			      compare);                                                            \
	} while (0)

static inline size_t count_keys_up_to(const void *items, size_t count, size_t item_size,
				      uint64_t key)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * item_size) <= key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* For items that are sorted by their first member, a uint64_t: how many have it at most `key`. */
#define vector_count_up_to(vector, key)                                                            \
	count_keys_up_to((vector)->items, (vector)->count, sizeof(*(vector)->items), key)

/* Gives back the room of items that were removed. */
#define vector_shrink(vector)                                                                      \
	do {                                                                                       \
		(vector)->capacity = MAX((vector)->count, 1);                                      \
		(vector)->items = must_reallocarray((vector)->items, (vector)->capacity,           \
						    sizeof(*(vector)->items));                     \
	} while (0)

#define vector_free(vector)                                                                        \
	do {                                                                                       \
		free((vector)->items);                                                             \
		(vector)->items = NULL;                                                            \
		(vector)->count = (vector)->capacity = 0;                                          \
	} while (0)

/* -1, 0 or 1. Subtraction would overflow for 64-bit values. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
