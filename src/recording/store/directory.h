/* The directory of a store, as its one writer has it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "recording/store/layout.h"

struct store_directory {
	int fd, marker_fd;
	mode_t file_mode;
};

/* Makes it if it is missing, and locks it. It must be closed even after a failure. */
bool store_directory_open(struct store_directory *directory, const char *path, struct error *error);
void store_directory_close(struct store_directory *directory);
/*
 * Returns the time at which the store's clock stands, and says what has happened since. It sets the
 * limits to those of the last piece, if there is one.
 */
uint64_t store_directory_resume(const struct store_directory *directory, const char *path,
				struct store_limits *limits);
/* A new file that will outlast a power cut, or -1 with errno set. */
int store_directory_create(const struct store_directory *directory, const char *name);
