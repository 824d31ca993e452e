/*
 * This directory has what every other one builds on. It includes none of them. Four conventions
 * hold in all of pxtop:
 *
 *   Memory   Allocation does not return failure, and scope guards free what a function owns (here).
 *   Errors   A function that can fail returns false or NULL, and fills in a struct error (error.h).
 *   Text     It is built in a struct buffer (buffer.h), and escaped before it is shown (text.h).
 *   Input    Bytes from outside are read through a struct cursor, which checks bounds (cursor.h).
 *
 * The rest is used as needed:
 *
 *   Containers    vector.h, map.h, names.h (interned strings), queue.h (between threads)
 *   Formats       units.h, cpus.h, wire.h (Protocol Buffers), spelling.h (mistyped words)
 *   The process   file.h, thread.h, limits.h (ulimit)
 *   Not hanging   sink.h (on a slow reader), watchdog.h and isolate.h (on a dead file system),
 *                 pacer.h (in a long loop)
 */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/*
 * Sets what runs when memory is exhausted; it must not return. Sizes that come from outside are
 * bounded before they reach an allocator, so exhaustion is never a property of the input.
 */
void memory_on_exhaustion(void (*handler)(void));
/* Runs that handler, for a library that cannot return the failure either. */
void memory_exhausted(void) __attribute__((noreturn));

/* The caller frees what these return. A size of 0 is allowed. */
void *must_malloc(size_t size) __attribute__((returns_nonnull));
void *must_zalloc(size_t size) __attribute__((returns_nonnull));
void *must_reallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *must_memdup(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *must_strdup(const char *text) __attribute__((returns_nonnull));
/* buffer_printf() in one call, for a text that is not built in steps. */
char *must_asprintf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

void free_at_scope_exit(void *pointer);
void close_at_scope_exit(const int *fd);
void fclose_at_scope_exit(FILE **file);

/* On a local variable, these free or close it when it goes out of scope. */
#define scoped_free __attribute__((cleanup(free_at_scope_exit)))
#define scoped_fd __attribute__((cleanup(close_at_scope_exit)))
#define scoped_file __attribute__((cleanup(fclose_at_scope_exit)))

/* Closes *fd unless it is negative, and sets it to -1. Leaves errno alone. */
void close_fd(int *fd);

/* Moves a descriptor out of its guard. */
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}
