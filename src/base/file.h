/* Whole reads and writes. */
#pragma once

#include <stdbool.h>
#include <sys/resource.h>

#include "base/buffer.h"

#define DESCRIPTOR_DIRECTORY "/dev/fd/"

/* Replaces the buffer's contents with a file of at most 256 MiB. On failure errno is set. */
bool read_file(struct buffer *contents, const char *path_format, ...) PRINTF_LIKE(2);

/* In a file such as /proc/PID/status, what follows "NAME:" and blanks; "" if it is missing. */
const char *status_field(const struct buffer *contents, const char *name);

/* These two set errno on failure. A file that ends too soon is ENODATA. */
bool read_at(int fd, void *bytes, size_t size, uint64_t offset);
bool write_whole(int fd, const void *bytes, size_t size);

/* The directory of temporary files: TMPDIR, or else one that is seldom in memory. */
const char *temporary_directory(void);
/* A file there that has no name, or -1 with errno set. */
int open_temporary(void);

/* Raises the limit on open files as far as it goes, and returns what it was. */
struct rlimit raise_open_files(void);
