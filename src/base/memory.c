/* Allocation that does not return failure, and scope guards. */
#include "base/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"

static void (*exhaustion_handler)(void);

void memory_on_exhaustion(void (*handler)(void))
{
	exhaustion_handler = handler;
}

void memory_exhausted(void)
{
	if (exhaustion_handler)
		exhaustion_handler();
	abort();
}

static void *checked(void *allocated)
{
	if (!allocated)
		memory_exhausted();
	return allocated;
}

void *must_malloc(size_t size)
{
	return checked(malloc(MAX(size, 1)));
}

void *must_zalloc(size_t size)
{
	return checked(calloc(1, MAX(size, 1)));
}

void *must_reallocarray(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, MAX(count, 1), size));
}

void *must_memdup(const void *bytes, size_t size)
{
	void *copy = must_malloc(size);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *must_strdup(const char *text)
{
	return checked(strdup(text));
}

char *must_asprintf(const char *format, ...)
{
	scoped_buffer struct buffer text = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	/* The result may be kept for long, so it gets none of the buffer's spare room. */
	return must_memdup(buffer_text(&text), text.size + 1);
}

void free_at_scope_exit(void *pointer)
{
	free(*(void **)pointer);
}

void close_at_scope_exit(const int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	errno = saved;
}

void fclose_at_scope_exit(FILE **file)
{
	if (*file)
		fclose(*file);
}

void close_fd(int *fd)
{
	close_at_scope_exit(fd);
	*fd = -1;
}
