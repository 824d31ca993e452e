/* Converts between the ids and the paths of cgroup v2. An id is its directory's inode number. */
#include "collect/tasks/cgroups.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/text.h"

#define FILEID_KERNFS 0xfe
#define CACHE_LIMIT 65536

char *cgroups_mount_point(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *found = NULL;

	if (!mounts)
		return NULL;
	for (const struct mntent *mount; !found && (mount = getmntent(mounts));) {
		if (!strcmp(mount->mnt_type, "cgroup2"))
			found = must_strdup(mount->mnt_dir);
	}
	endmntent(mounts);
	return found;
}

static bool read_id(const char *directory, uint64_t *id)
{
	struct statfs system;
	struct stat status;

	if (statfs(directory, &system) || system.f_type != CGROUP2_SUPER_MAGIC ||
	    stat(directory, &status) || !S_ISDIR(status.st_mode))
		return false;
	*id = status.st_ino;
	return true;
}

/* One system call, but it needs CAP_DAC_READ_SEARCH. */
static char *find_by_handle(const char *root, uint64_t id)
{
	scoped_free struct file_handle *handle = must_zalloc(sizeof(*handle) + sizeof(id));
	scoped_fd int mount = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	handle->handle_bytes = sizeof(id);
	handle->handle_type = FILEID_KERNFS;
	memcpy(handle->f_handle, &id, sizeof(id));

	scoped_fd int fd = open_by_handle_at(mount, handle, O_PATH | O_CLOEXEC);

	if (fd < 0)
		return NULL;

	scoped_free char *link = must_asprintf("/proc/self/fd/%d", fd);
	char path[PATH_MAX] = { 0 };

	return readlink(link, path, sizeof(path) - 1) > 0 ? must_strdup(path) : NULL;
}

static const char *name_below(struct name_pool *names, const char *root, const char *path)
{
	return name_intern(names, path[strlen(root)] ? path + strlen(root) : "/");
}

/* It remembers every directory that it passes, or each new id would cost a walk of its own. */
static void walk(struct map *walked, const char *root)
{
	word_list paths = { 0 };

	map_clear(walked);
	vector_push(&paths, must_strdup(root));
	for (size_t i = 0; i < paths.count; i++) {
		const char *path = paths.items[i];
		uint64_t id;

		/* Another file system may be mounted below, and its inodes are no ids. */
		if (!read_id(path, &id) || map_find(walked, &id, sizeof(id)))
			continue;
		memcpy(map_obtain(walked, &id, sizeof(id), strlen(path) + 1, NULL), path,
		       strlen(path) + 1);

		DIR *directory = opendir(path);

		if (!directory)
			continue;
		for (const struct dirent *entry; (entry = readdir(directory));) {
			if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
			    strcmp(entry->d_name, "..") != 0)
				vector_push(&paths, must_asprintf("%s/%s", path, entry->d_name));
		}
		closedir(directory);
	}
	words_free(&paths);
}

static char *find_directory(struct map *walked, const char *root, uint64_t id)
{
	char *path = find_by_handle(root, id);

	if (path || errno == ESTALE)
		return path;
	if (!map_find(walked, &id, sizeof(id)))
		walk(walked, root);
	path = map_find(walked, &id, sizeof(id));
	return path ? must_strdup(path) : NULL;
}

const char *cgroups_path(struct cgroups *cgroups, struct name_pool *names, uint64_t id)
{
	const char **known = map_find(&cgroups->paths, &id, sizeof(id));

	if (known)
		return *known;
	if (cgroups->paths.count >= CACHE_LIMIT)
		cgroups_clear(cgroups);

	scoped_free char *root = cgroups_mount_point();
	scoped_free char *path = root ? find_directory(&cgroups->walked, root, id) : NULL;
	scoped_free char *label = must_asprintf("[cgroup %" PRIu64 "]", id);

	known = map_obtain(&cgroups->paths, &id, sizeof(id), sizeof(*known), NULL);
	if (path && starts_with(path, root))
		*known = name_below(names, root, path);
	else
		*known = name_intern(names, label);
	return *known;
}

void cgroups_clear(struct cgroups *cgroups)
{
	map_clear(&cgroups->paths);
	map_clear(&cgroups->walked);
}

uint64_t cgroups_id(const struct cgroups *cgroups, const char *path)
{
	map_for_each(const char *, known, &cgroups->paths) {
		if (*known == path)
			return *(const uint64_t *)map_key(known);
	}
	return 0;
}
