/*
 * Resolves paths from the dentry cache where it can, which never blocks. Otherwise it works out
 * which file system will be asked, so that the watchdog can blame that one for a stall.
 */
#include "symbols/files/lookup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* musl has statx() only since 1.2.5, and then its definitions clash with the kernel's. */
#ifndef STATX_BASIC_STATS
#include <linux/stat.h>
#endif

#include "base/isolate.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/watchdog.h"

struct lookup {
	int root_fd;
	const char *path;
	uint64_t flags;
};

static struct timespec timespec_of(struct statx_timestamp time)
{
	return (struct timespec){ .tv_sec = time.tv_sec, .tv_nsec = time.tv_nsec };
}

bool stat_cached(int fd, const char *path, struct stat *status)
{
	struct statx known;

	if (syscall(SYS_statx, fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS,
		    &known))
		return false;
	*status = (struct stat){ .st_dev = makedev(known.stx_dev_major, known.stx_dev_minor),
				 .st_ino = known.stx_ino,
				 .st_mode = known.stx_mode,
				 .st_uid = known.stx_uid,
				 .st_size = (off_t)known.stx_size,
				 .st_mtim = timespec_of(known.stx_mtime),
				 .st_ctim = timespec_of(known.stx_ctime) };
	return true;
}

/* O_PATH opens nothing: not a FIFO, which would block, nor a device, which might do anything. */
static int open_path(int root_fd, const char *path, uint64_t flags, uint64_t resolve)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC | flags,
				.resolve = RESOLVE_NO_MAGICLINKS | resolve |
					   (root_fd < 0 ? 0 : RESOLVE_IN_ROOT) };

	return (int)syscall(SYS_openat2, root_fd < 0 ? AT_FDCWD : root_fd, path, &how, sizeof(how));
}

static int look_up_uncached(void *context)
{
	const struct lookup *lookup = context;

	return open_path(lookup->root_fd, lookup->path, lookup->flags, 0);
}

/* The last directory on the way that the dentry cache can reach. `rest` is what follows it. */
static int open_cached_part(int root_fd, const char *path, const char **rest)
{
	scoped_free char *part = must_strdup(path);

	for (char *slash; (slash = strrchr(part, '/')) && slash != part;) {
		*slash = '\0';

		int fd = open_path(root_fd, part, 0, RESOLVE_CACHED);

		*rest = path + (slash - part) + 1;
		if (fd >= 0)
			return fd;
	}
	*rest = path + strspn(path, "/");
	if (root_fd >= 0)
		return fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	return open(path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
}

static int look_up_watched(struct lookup *lookup, uint64_t device, uint64_t id, bool isolates)
{
	if (!watchdog_enter_file(device, id, lookup->path))
		return -1;

	int fd = watchdog_call(isolates, look_up_uncached, lookup);

	watchdog_leave();
	return fd;
}

int lookup_path(int root_fd, const char *path, uint64_t flags)
{
	struct lookup lookup = { .root_fd = root_fd, .path = path, .flags = flags };
	int fd = open_path(root_fd, path, flags, RESOLVE_CACHED);

	/*
	 * EAGAIN means that the path is not all cached. EINVAL comes from kernels before 5.12,
	 * which lack RESOLVE_CACHED but can still read recordings.
	 */
	if (fd >= 0 || (errno != EAGAIN && errno != EINVAL))
		return fd;

	/* The first name that is not cached tells which file system will be asked. */
	const char *rest;
	scoped_fd int directory_fd = open_cached_part(root_fd, path, &rest);
	struct stat directory, entry;

	if (directory_fd < 0 || !stat_cached(directory_fd, "", &directory))
		return -1;

	scoped_free char *name = must_asprintf("%.*s", (int)strcspn(rest, "/"), rest);
	uint64_t id = hash_bytes(name, strlen(name), directory.st_ino);

	if (device_has_server(directory.st_dev))
		return look_up_watched(&lookup, directory.st_dev, id, true);
	if (!watchdog_enter_file(directory.st_dev, id, path))
		return -1;

	bool exists = !fstatat(directory_fd, name, &entry, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);

	watchdog_leave();
	if (!exists)
		return -1;

	/*
	 * This file system has answered. A symlink or a deeper path may lead to any other, so the
	 * device to blame is unknown.
	 */
	return look_up_watched(&lookup, 0, id, S_ISLNK(entry.st_mode) || strchr(rest, '/'));
}
