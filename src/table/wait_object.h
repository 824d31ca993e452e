/*
 * The object of a wait: a file, pipe, socket or mapping, and what the thread wanted of it. Objects
 * are interned and counted by reference, like stacks, so equal ones have one address.
 */
#pragma once

#include "base/map.h"
#include "bpf/wait_object.h"

/* All zeroes is an empty table. */
struct wait_object_table {
	struct map objects;
};

/* The names are untrusted, and "" where they do not apply. */
struct wait_object {
	const char *name;   /* a path, "pipe:[4711]", or of a connection, the server's end */
	const char *client; /* the other end of a connection, such as "10.0.0.7:51234" */
	const char *mount;  /* the mount point of a file */
	const char *device; /* the disk under it, such as "sda" */
	uint8_t type;	    /* enum object_type */
	uint8_t use;	    /* enum object_use */
	uint8_t flags;	    /* enum object_flag bits */
	uint32_t references;
	struct wait_object_table *table;
};

/* The object that is like this one, whose names may be NULL. The caller owns one reference. */
struct wait_object *wait_object_intern(struct wait_object_table *table,
				       const struct wait_object *like);
/* These two accept NULL. */
struct wait_object *wait_object_hold(struct wait_object *object);
void wait_object_release(struct wait_object *object);
/* Takes a reference to `object`, and drops the one in `*slot`. */
void wait_object_assign(struct wait_object **slot, struct wait_object *object);

/* A hash of its name and use, which all connections to one server share. 0 for NULL. */
uint64_t wait_object_identity(const struct wait_object *object);
/* The same, but all files of one FUSE mount share it too, since they have one other end. */
uint64_t wait_object_end_identity(const struct wait_object *object);

static inline bool wait_object_is_socket(const struct wait_object *object)
{
	return object->type == OBJECT_TCP || object->type == OBJECT_UDP ||
	       object->type == OBJECT_UNIX;
}

static inline bool wait_object_is_lock(const struct wait_object *object)
{
	return object->use == USE_LOCK || object->use == USE_LOCK_RETRY;
}
