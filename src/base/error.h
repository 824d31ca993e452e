/* Errors travel up as a message that names the cause and, where there is one, the remedy. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/memory.h"

struct error {
	char message[512];
};

/* It allocates nothing. What does not fit is cut off. */
void error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Sets the message and is false, for `return fail(error, ...)`. */
#define fail(error, ...) (error_set(error, __VA_ARGS__), false)

/* Writes to standard error, without waiting for its reader. */
void write_message(const struct buffer *text);
/* Prints "pxtop: MESSAGE" on standard error, with control characters made harmless. */
void complain(const char *format, ...) PRINTF_LIKE(1);
