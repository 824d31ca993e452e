/*
 * The mount namespaces from which processes map one object. A debug file that is missing or
 * unreadable in one may be there in the next, so each is tried in turn.
 *
 * What a process can open also depends on its root directory and its user. So processes that differ
 * in either count here as being in different namespaces.
 */
#pragma once

#include "symbols/files/file_access.h"

#define MOUNT_NAMESPACE_LIMIT 4

struct mount_namespace_key {
	uint64_t namespace_inode; /* of /proc/PID/ns/mnt; 0 if the process has gone */
	uint64_t root_device, root_inode;
	uint64_t uid;
};

struct mount_namespace {
	struct mount_namespace_key key;
	struct file_access *access; /* NULL while no process maps the object */
	char *path;		    /* of the object, in this namespace */
	bool is_tried;		    /* an image has been loaded from it */
};

/* All zeroes is none. */
struct mount_namespaces {
	struct mount_namespace items[MOUNT_NAMESPACE_LIMIT];
	size_t count;
};

/* This is far cheaper than file_access_capture(). The key is all zeroes if the thread is gone. */
struct mount_namespace_key mount_namespace_key_of(uint32_t tid);
/* Whether mount_namespaces_add() would keep a namespace with this key. */
bool mount_namespaces_want(const struct mount_namespaces *namespaces,
			   const struct mount_namespace_key *key);
/* Takes over `access`, and copies the path. */
void mount_namespaces_add(struct mount_namespaces *namespaces,
			  const struct mount_namespace_key *key, struct file_access *access,
			  const char *path);
/* Marks a namespace as tried and returns it, or NULL if none is left. */
const struct mount_namespace *mount_namespaces_take_untried(struct mount_namespaces *namespaces);
void mount_namespaces_retry_all(struct mount_namespaces *namespaces);
/* Frees what they hold, but remembers which have been tried. */
void mount_namespaces_release(struct mount_namespaces *namespaces);
