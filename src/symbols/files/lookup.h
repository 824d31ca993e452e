/* Finds files by name, where any directory on the way may be on a mount that does not answer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/*
 * Returns an O_PATH descriptor, or -1. The path is resolved inside `root_fd`, unless that is -1.
 * `flags` are added to those of open(). Call it under watchdog_run().
 */
int lookup_path(int root_fd, const char *path, uint64_t flags);

/* The status as the kernel last knew it: no server is asked. An empty path means `fd` itself. */
bool stat_cached(int fd, const char *path, struct stat *status);
