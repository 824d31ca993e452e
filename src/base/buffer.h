/* A growable run of bytes, always followed by a NUL. All zeroes is an empty buffer. */
#pragma once

#include <stdarg.h>

#include "base/memory.h"

struct buffer {
	char *bytes;
	size_t size;
	size_t capacity;
};

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
/* Adds `size` bytes for the caller to fill, and returns where they are. */
char *buffer_extend(struct buffer *buffer, size_t size);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));
void buffer_repeat(struct buffer *buffer, char byte, size_t count);
/* Keeps the first `size` bytes. */
void buffer_truncate(struct buffer *buffer, size_t size);
/* Removes the first `size` bytes. */
void buffer_consume(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);

/* In this machine's byte order. */
static inline void buffer_put_u32(struct buffer *buffer, uint32_t value)
{
	buffer_append(buffer, &value, sizeof(value));
}

static inline void buffer_put_u64(struct buffer *buffer, uint64_t value)
{
	buffer_append(buffer, &value, sizeof(value));
}

/* Never NULL. It lasts until the buffer changes. */
static inline const char *buffer_text(const struct buffer *buffer)
{
	return buffer->bytes ? buffer->bytes : "";
}

#define scoped_buffer __attribute__((cleanup(buffer_free)))
