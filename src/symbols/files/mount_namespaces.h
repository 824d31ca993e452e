/*
 * The few different ways in which processes see one object. A debug file that one cannot read or
 * see may be there for the next.
 */
#pragma once

#include "symbols/files/access.h"

#define VIEWPOINT_LIMIT 4

struct viewpoint_key {
	uint64_t uid, root_device, root_inode, mount_namespace;
};

struct viewpoint {
	struct viewpoint_key key;
	struct access *access; /* NULL while no process maps the object */
	char *path;
	bool is_tried;
};

/* All zeroes is none. */
struct viewpoints {
	struct viewpoint items[VIEWPOINT_LIMIT];
	size_t count;
};

/* Far cheaper than capturing. It is all zeroes if the thread is gone. */
struct viewpoint_key viewpoint_key_of(uint32_t tid);
bool viewpoints_want(const struct viewpoints *viewpoints, const struct viewpoint_key *key);
/* Takes over `access`. */
void viewpoints_add(struct viewpoints *viewpoints, const struct viewpoint_key *key,
		    struct access *access, const char *path);
/* Marks a viewpoint as tried and returns it, or NULL if none is left. */
const struct viewpoint *viewpoints_take_untried(struct viewpoints *viewpoints);
void viewpoints_retry_all(struct viewpoints *viewpoints);
/* Frees what they hold, but remembers which have been tried. */
void viewpoints_release(struct viewpoints *viewpoints);
