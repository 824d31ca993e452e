/*
 * Opens files as a traced process would: inside its root, and with its credentials. pxtop may be
 * root, so every path that the process itself chose must go through this. The calling thread takes
 * on those credentials only for the length of a call.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/vector.h"

/* A process's access to files: its root directory and its file system credentials. */
struct file_access {
	int root_fd;		  /* -1 for pxtop's own root */
	bool has_own_credentials; /* pxtop's own credentials apply, not those below */
	uint32_t uid, gid;	  /* fsuid and fsgid */
	VECTOR(gid_t) groups;
	uint32_t file_capabilities; /* those that override permissions, as a mask */
	uint32_t namespace_pid;	    /* its pid in its own pid namespace */
};

/*
 * The result stays usable after the process has gone. NULL if it has gone already. Free the results
 * of these four with file_access_destroy().
 */
struct file_access *file_access_capture(uint32_t tid);
/* For a process that exited too soon: pxtop's root, and the rights of the user nobody. */
struct file_access *file_access_of_nobody(void);
/* pxtop's own rights, inside a directory that the user has named. NULL, with errno, on failure. */
struct file_access *file_access_of_directory(const char *path);
/* NULL if there is no descriptor to spare. */
struct file_access *file_access_copy(const struct file_access *access);
void file_access_destroy(struct file_access *access);

/*
 * Makes a directory the root. Its descriptor stays usable after the mount namespace has gone, which
 * a path to it would not. Call it under watchdog_run().
 */
bool file_access_chroot(struct file_access *access, const char *directory);

enum link_policy {
	FOLLOW_LINKS,
	REFUSE_LINKS,
};

/*
 * Returns an O_PATH descriptor of a regular file and gives its cached status, or returns -1. Call
 * it under watchdog_run().
 */
int file_access_locate(const struct file_access *access, const char *path, enum link_policy links,
		       struct stat *status);

/*
 * Opens for reading the file behind an O_PATH descriptor, without resolving its path again. Returns
 * -1 on failure.
 */
int reopen_for_reading(int path_fd);
/* The same, if the file's own permissions let the process read it. */
int file_access_reopen(const struct file_access *access, int path_fd);
