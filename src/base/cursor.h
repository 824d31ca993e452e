/* Reads bytes that came from outside. A read past the end gives zeroes and sets `overrun`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *next;
	size_t left;
	bool overrun;
	bool swapped; /* its integers are in the other byte order */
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

	if (cursor->overrun)
		memset(value, 0, size);
	else if (size)
		memcpy(value, bytes, size);
	return !cursor->overrun;
}

/* The next `count` items, or NULL. */
static inline const void *cursor_take_array(struct cursor *cursor, uint64_t count, size_t item_size)
{
	size_t size;

	return cursor_take(cursor,
			   __builtin_mul_overflow(count, item_size, &size) ? SIZE_MAX : size);
}

/* A cursor over the next `size` bytes. It is empty and overrun if there are not so many. */
static inline struct cursor cursor_part(struct cursor *cursor, size_t size)
{
	const void *bytes = cursor_take(cursor, size);

	return (struct cursor){ .next = bytes,
				.left = cursor->overrun ? 0 : size,
				.overrun = cursor->overrun,
				.swapped = cursor->swapped };
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	uint8_t value;

	cursor_read(cursor, &value, sizeof(value));
	return value;
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	uint16_t value;

	cursor_read(cursor, &value, sizeof(value));
	return cursor->swapped ? __builtin_bswap16(value) : value;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	uint32_t value;

	cursor_read(cursor, &value, sizeof(value));
	return cursor->swapped ? __builtin_bswap32(value) : value;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	uint64_t value;

	cursor_read(cursor, &value, sizeof(value));
	return cursor->swapped ? __builtin_bswap64(value) : value;
}

/* The integer of 1, 2, 4 or 8 bytes at an offset, or else 0. The cursor stays as it is. */
static inline uint64_t cursor_peek(const struct cursor *cursor, size_t offset, size_t size)
{
	if (!size || offset > cursor->left || size > cursor->left - offset)
		return 0;

	struct cursor at = { .next = cursor->next + offset,
			     .left = size,
			     .swapped = cursor->swapped };

	if (size == sizeof(uint64_t))
		return cursor_u64(&at);
	if (size == sizeof(uint32_t))
		return cursor_u32(&at);
	if (size == sizeof(uint16_t))
		return cursor_u16(&at);
	return size == sizeof(uint8_t) ? cursor_u8(&at) : 0;
}

/* A NUL-terminated string, or "" if the bytes end first. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t length = 0;

	if (cursor->next && cursor->left)
		length = strnlen((const char *)cursor->next, cursor->left);

	const char *text = cursor_take(cursor, length + 1);

	return text ? text : "";
}
