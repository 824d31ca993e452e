/* Opens the very file that a process has mapped. */
#include "symbols/files/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <time.h>

#include "base/isolate.h"
#include "base/memory.h"
#include "base/units.h"
#include "base/watchdog.h"
#include "symbols/files/lookup.h"

/*
 * Whether a file's time, which is by the wall clock, is after an event. A time in the future comes
 * from another machine's clock, and says nothing.
 */
static bool happened_since(struct timespec file_time, uint64_t event_ns)
{
	uint64_t wall_ns = read_clock_ns(CLOCK_REALTIME), file_ns = timespec_ns(file_time);

	return file_ns > wall_ns - (now_ns() - event_ns) && file_ns <= wall_ns;
}

/* On these file systems, stat() and a mapping can name different devices for one file. */
static bool has_virtual_devices(int fd, uint64_t device)
{
	struct statfs system;

	if (device_has_server(device))
		return false;
	return !fstatfs(fd, &system) && (system.f_type == OVERLAYFS_SUPER_MAGIC ||
					 (uint32_t)system.f_type == BTRFS_SUPER_MAGIC);
}

bool is_mapped_inode(int fd, const struct process_event *mapping, struct stat *status)
{
	if (fd < 0 || !stat_cached(fd, "", status) || !S_ISREG(status->st_mode))
		return false;
	if (status->st_dev == mapping->device)
		return status->st_ino == mapping->inode;
	return (uint32_t)status->st_ino == (uint32_t)mapping->inode &&
	       has_virtual_devices(fd, status->st_dev);
}

/* This finds deleted files, and those of other mount namespaces, while the mapping lasts. */
static int locate_by_mapping(const struct process_event *mapping, struct stat *status)
{
	scoped_free char *link = must_asprintf("/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64,
					       mapping->tid, mapping->start, mapping->end);

	/* This takes the process's mmap_lock, but asks nothing of the file's own file system. */
	if (!watchdog_enter_process(mapping->tid))
		return -1;

	scoped_fd int fd = open(link, O_PATH | O_CLOEXEC);

	watchdog_leave();
	if (!is_mapped_inode(fd, mapping, status) ||
	    happened_since(status->st_mtim, mapping->time_ns))
		return -1;
	return take_fd(&fd);
}

/* A file that was rewritten, or a new one that reuses the inode, has changed since the event. */
static int locate_by_name(int root_fd, const struct process_event *mapping, struct stat *status)
{
	scoped_fd int fd = lookup_path(root_fd, mapping->path, 0);

	if (!is_mapped_inode(fd, mapping, status) ||
	    happened_since(status->st_ctim, mapping->time_ns))
		return -1;
	return take_fd(&fd);
}

int mapped_file_locate(const struct process_event *mapping, struct stat *status)
{
	int fd = locate_by_mapping(mapping, status);

	if (fd >= 0 || mapping->path[0] != '/')
		return fd;

	/*
	 * The mapping has gone, or map_files is forbidden. Try its path in the process's root, and
	 * then in ours.
	 */
	scoped_free char *root = must_asprintf("/proc/%" PRIu32 "/root", mapping->tid);
	scoped_fd int root_fd = -1;

	if (watchdog_enter_process(mapping->tid)) {
		root_fd = open(root, O_PATH | O_CLOEXEC);
		watchdog_leave();
	}
	if (root_fd >= 0)
		fd = locate_by_name(root_fd, mapping, status);
	return fd >= 0 ? fd : locate_by_name(-1, mapping, status);
}
