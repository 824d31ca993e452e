/* A growable run of bytes. */
#include "base/buffer.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

char *buffer_extend(struct buffer *buffer, size_t size)
{
	if (!buffer->bytes || buffer->size + size >= buffer->capacity) {
		buffer->capacity = MAX(buffer->size + size + 64, buffer->capacity * 2);
		buffer->bytes = must_reallocarray(buffer->bytes, buffer->capacity, 1);
	}
	buffer->size += size;
	buffer->bytes[buffer->size] = '\0';
	return buffer->bytes + buffer->size - size;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
	if (size)
		memcpy(buffer_extend(buffer, size), bytes, size);
}

void buffer_puts(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
	/* Most texts fit here, and are then formatted only once. */
	char small[256];
	va_list again;

	va_copy(again, arguments);

	int needed = vsnprintf(small, sizeof(small), format, arguments);
	size_t size = (size_t)MAX(needed, 0);

	if (size < sizeof(small))
		buffer_append(buffer, small, size);
	else
		vsnprintf(buffer_extend(buffer, size), size + 1, format, again);
	va_end(again);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(buffer, format, arguments);
	va_end(arguments);
}

void buffer_repeat(struct buffer *buffer, char byte, size_t count)
{
	memset(buffer_extend(buffer, count), byte, count);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
	if (size < buffer->size) {
		buffer->size = size;
		buffer->bytes[size] = '\0';
	}
}

void buffer_consume(struct buffer *buffer, size_t size)
{
	size = MIN(size, buffer->size);
	if (size)
		memmove(buffer->bytes, buffer->bytes + size, buffer->size - size);
	buffer_truncate(buffer, buffer->size - size);
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){ 0 };
}
