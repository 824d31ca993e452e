/*
 * Opens files as a traced process would: inside its root, and with its permissions. Whatever names
 * a file that the process itself chose must go through this, since pxtop runs as root.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/vector.h"

struct access {
	int root_fd; /* -1 for pxtop's own root */
	bool is_own; /* pxtop's own rights apply, and not those below */
	uint32_t uid, gid;
	VECTOR(gid_t) groups;
	uint32_t file_capabilities; /* those that override permissions, as a mask */
	uint32_t inner_pid;	    /* the number that the process knows itself by */
};

/* It stays usable after the process has gone. NULL if it has gone already. */
struct access *access_capture(uint32_t tid);
/* For a process that left too soon: pxtop's root, and no more rights than anybody has. */
struct access *access_of_nobody(void);
/* pxtop's own rights, inside a directory that the user has named. NULL, with errno, on failure. */
struct access *access_of_directory(const char *path);
/* NULL if there is no descriptor to spare. */
struct access *access_copy(const struct access *access);
void access_destroy(struct access *access);

/* Makes a directory the root. Unlike the way to it, it survives the end of a mount namespace. */
bool access_enter(struct access *access, const char *directory);

enum link_policy {
	FOLLOW_LINKS,
	REFUSE_LINKS,
};

/*
 * An O_PATH descriptor of a regular file and its cached status, or -1. Like access_enter(), this is
 * work for watchdog_run().
 */
int access_locate(const struct access *access, const char *path, enum link_policy links,
		  struct stat *status);

/* Opens for reading the file behind an O_PATH descriptor, with no further look at its name. */
int reopen_for_reading(int path_fd);
/* The same, if the file's own permissions let the process read it. */
int access_reopen(const struct access *access, int path_fd);
