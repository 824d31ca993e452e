/*
 * A word of V8's heap is a small integer in its upper half, or a pointer with 1 added (3, if it is
 * weak). An object's first word leads to its type.
 */
#pragma once

#include "symbols/runtimes/v8/v8.h"

#define NO_TYPE UINT32_MAX

static inline bool v8_is_pointer(uint64_t word)
{
	return word & 1;
}

static inline int32_t v8_integer(uint64_t word)
{
	return (int32_t)(word >> 32);
}

static inline uint64_t v8_address(uint64_t object, uint64_t offset)
{
	return (object & ~UINT64_C(3)) + offset;
}

/* These give 0, or NO_TYPE, unless the word is a pointer to something that can be read. */
uint64_t v8_field(struct v8 *v8, uint64_t object, uint64_t offset);
uint32_t v8_type(struct v8 *v8, uint64_t object);
/* The address of an array's item, or 0 if it has none at that index. */
uint64_t v8_item_address(struct v8 *v8, uint64_t array, uint32_t index);
/* Appends the contents of an array of bytes. They begin at that offset, or with 0, as usual. */
bool v8_read_bytes(struct v8 *v8, uint64_t array, uint32_t offset, struct buffer *out);

/* A stretch of a string's characters. */
struct characters {
	uint64_t address, count;
	uint32_t width;
};

typedef VECTOR(struct characters) string_parts;

/* Appends the stretches of a string, in order. Returns false if it is no string. */
bool v8_find_characters(struct v8 *v8, uint64_t string, string_parts *parts);
/* Appends it as UTF-8. */
bool v8_read_string(struct v8 *v8, uint64_t string, struct buffer *out);
