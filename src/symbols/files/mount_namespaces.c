/* Keeps the few mount namespaces from which processes map one object. */
#include "symbols/files/mount_namespaces.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/watchdog.h"
#include "symbols/files/lookup.h"

static bool stat_entry(uint32_t tid, const char *entry, struct stat *status)
{
	scoped_free char *path = must_asprintf("/proc/%" PRIu32 "/%s", tid, entry);

	return stat_cached(AT_FDCWD, path, status);
}

struct mount_namespace_key mount_namespace_key_of(uint32_t tid)
{
	struct stat process, root, mounts;

	if (!watchdog_enter_process(tid))
		return (struct mount_namespace_key){ 0 };

	bool found = stat_entry(tid, "", &process) && stat_entry(tid, "root", &root) &&
		     stat_entry(tid, "ns/mnt", &mounts);

	watchdog_leave();
	if (!found)
		return (struct mount_namespace_key){ 0 };
	return (struct mount_namespace_key){ .uid = process.st_uid,
					     .root_device = root.st_dev,
					     .root_inode = root.st_ino,
					     .namespace_inode = mounts.st_ino };
}

/* The index that has this key, or else an unused one, or else MOUNT_NAMESPACE_LIMIT. */
static size_t index_of(const struct mount_namespaces *namespaces,
		       const struct mount_namespace_key *key)
{
	size_t unused = namespaces->count;

	for (size_t i = 0; i < namespaces->count; i++) {
		if (!memcmp(&namespaces->items[i].key, key, sizeof(*key)))
			return i;
		if (unused == MOUNT_NAMESPACE_LIMIT && !namespaces->items[i].access)
			unused = i;
	}
	return unused;
}

bool mount_namespaces_want(const struct mount_namespaces *namespaces,
			   const struct mount_namespace_key *key)
{
	size_t index = index_of(namespaces, key);

	/* A process that has gone gets the rights of nobody, which add nothing to any other. */
	for (size_t i = 0; !key->namespace_inode && i < namespaces->count; i++) {
		if (namespaces->items[i].access)
			return false;
	}
	return index < MOUNT_NAMESPACE_LIMIT && !namespaces->items[index].access;
}

void mount_namespaces_add(struct mount_namespaces *namespaces,
			  const struct mount_namespace_key *key, struct file_access *access,
			  const char *path)
{
	if (!mount_namespaces_want(namespaces, key)) {
		file_access_destroy(access);
		return;
	}

	size_t index = index_of(namespaces, key);
	struct mount_namespace *mount_ns = &namespaces->items[index];

	*mount_ns = (struct mount_namespace){
		.key = *key,
		.access = access,
		.path = must_strdup(path),
		.is_tried = mount_ns->is_tried && !memcmp(&mount_ns->key, key, sizeof(*key)),
	};
	namespaces->count = MAX(namespaces->count, index + 1);
}

const struct mount_namespace *mount_namespaces_take_untried(struct mount_namespaces *namespaces)
{
	for (size_t i = 0; i < namespaces->count; i++) {
		struct mount_namespace *mount_ns = &namespaces->items[i];

		if (mount_ns->access && !mount_ns->is_tried) {
			mount_ns->is_tried = true;
			return mount_ns;
		}
	}
	return NULL;
}

void mount_namespaces_retry_all(struct mount_namespaces *namespaces)
{
	for (size_t i = 0; i < namespaces->count; i++)
		namespaces->items[i].is_tried = false;
}

void mount_namespaces_release(struct mount_namespaces *namespaces)
{
	for (size_t i = 0; i < namespaces->count; i++) {
		file_access_destroy(namespaces->items[i].access);
		free(namespaces->items[i].path);
		namespaces->items[i].access = NULL;
		namespaces->items[i].path = NULL;
	}
}
