/* Whole reads of the kernel's text files. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Replaces the buffer's contents with a file of at most 256 MiB. On failure errno is set. */
bool read_file(struct buffer *contents, const char *path_format, ...) PRINTF_LIKE(2);

/* In a file such as /proc/PID/status, what follows "NAME:" and blanks; "" if it is missing. */
const char *status_field(const struct buffer *contents, const char *name);
