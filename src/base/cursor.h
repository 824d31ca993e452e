/* Reads bytes that came from outside. A read past the end gives zeroes and marks the cursor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *next;
	size_t left;
	bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .next = bytes, .left = size };
}

/* The next `size` bytes, which may be unaligned, or NULL. */
static inline const void *cursor_take(struct cursor *cursor, size_t size)
{
	const uint8_t *taken = cursor->next;

	if (cursor->overrun || size > cursor->left) {
		cursor->overrun = true;
		return NULL;
	}
	cursor->next += size;
	cursor->left -= size;
	return taken;
}

static inline bool cursor_read(struct cursor *cursor, void *value, size_t size)
{
	const void *bytes = cursor_take(cursor, size);

	if (bytes)
		memcpy(value, bytes, size);
	else
		memset(value, 0, size);
	return bytes;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	uint32_t value;

	cursor_read(cursor, &value, sizeof(value));
	return value;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	uint64_t value;

	cursor_read(cursor, &value, sizeof(value));
	return value;
}

/* A NUL-terminated string, or "" if the bytes end first. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->next, cursor->left) : 0;
	const char *text = cursor_take(cursor, length + 1);

	return text ? text : "";
}
