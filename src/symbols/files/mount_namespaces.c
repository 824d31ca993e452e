/* The few different ways in which processes see one object. */
#include "symbols/files/mount_namespaces.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/watchdog.h"
#include "symbols/files/lookup.h"

static bool stat_entry(uint32_t tid, const char *entry, struct stat *status)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/%s", tid, entry);
	return stat_cached(AT_FDCWD, path, status);
}

struct viewpoint_key viewpoint_key_of(uint32_t tid)
{
	struct stat process, root, mounts;

	if (!watchdog_enter_process(tid))
		return (struct viewpoint_key){ 0 };

	bool found = stat_entry(tid, "", &process) && stat_entry(tid, "root", &root) &&
		     stat_entry(tid, "ns/mnt", &mounts);

	watchdog_leave();
	if (!found)
		return (struct viewpoint_key){ 0 };
	return (struct viewpoint_key){ .uid = process.st_uid,
				       .root_device = root.st_dev,
				       .root_inode = root.st_ino,
				       .mount_namespace = mounts.st_ino };
}

/* The key's own place, or else an unused one, or else VIEWPOINT_LIMIT. */
static size_t place_of(const struct viewpoints *viewpoints, const struct viewpoint_key *key)
{
	size_t unused = viewpoints->count;

	for (size_t i = 0; i < viewpoints->count; i++) {
		if (!memcmp(&viewpoints->items[i].key, key, sizeof(*key)))
			return i;
		if (unused == VIEWPOINT_LIMIT && !viewpoints->items[i].access)
			unused = i;
	}
	return unused;
}

bool viewpoints_want(const struct viewpoints *viewpoints, const struct viewpoint_key *key)
{
	size_t place = place_of(viewpoints, key);

	/* A process that has gone has fewer rights than any other. */
	for (size_t i = 0; !key->mount_namespace && i < viewpoints->count; i++) {
		if (viewpoints->items[i].access)
			return false;
	}
	return place < VIEWPOINT_LIMIT && !viewpoints->items[place].access;
}

void viewpoints_add(struct viewpoints *viewpoints, const struct viewpoint_key *key,
		    struct access *access, const char *path)
{
	if (!viewpoints_want(viewpoints, key)) {
		access_destroy(access);
		return;
	}

	size_t place = place_of(viewpoints, key);
	struct viewpoint *viewpoint = &viewpoints->items[place];

	*viewpoint = (struct viewpoint){
		.key = *key,
		.access = access,
		.path = must_strdup(path),
		.is_tried = viewpoint->is_tried && !memcmp(&viewpoint->key, key, sizeof(*key)),
	};
	viewpoints->count = MAX(viewpoints->count, place + 1);
}

const struct viewpoint *viewpoints_take_untried(struct viewpoints *viewpoints)
{
	for (size_t i = 0; i < viewpoints->count; i++) {
		struct viewpoint *viewpoint = &viewpoints->items[i];

		if (viewpoint->access && !viewpoint->is_tried) {
			viewpoint->is_tried = true;
			return viewpoint;
		}
	}
	return NULL;
}

void viewpoints_retry_all(struct viewpoints *viewpoints)
{
	for (size_t i = 0; i < viewpoints->count; i++)
		viewpoints->items[i].is_tried = false;
}

void viewpoints_release(struct viewpoints *viewpoints)
{
	for (size_t i = 0; i < viewpoints->count; i++) {
		access_destroy(viewpoints->items[i].access);
		free(viewpoints->items[i].path);
		viewpoints->items[i].access = NULL;
		viewpoints->items[i].path = NULL;
	}
}
