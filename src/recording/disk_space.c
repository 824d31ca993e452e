/* Keeps a recording from filling its file system. */
#include "recording/disk_space.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/memory.h"

/* Of what is free at the start. */
#define SPARED_FRACTION 10
#define MOST_SPARED_BYTES (UINT64_C(1) << 30)

/* ramfs and some FUSE servers report no size at all. */
static bool read_free_bytes(int fd, uint64_t *bytes)
{
	struct statvfs system;

	if (fstatvfs(fd, &system) || !system.f_blocks)
		return false;
	*bytes = (uint64_t)system.f_bavail * system.f_frsize;
	return true;
}

void disk_space_init(struct disk_space *space, int fd)
{
	uint64_t free_bytes;

	*space = (struct disk_space){ .fd = fd };
	if (read_free_bytes(fd, &free_bytes))
		space->spared_bytes = MIN(free_bytes / SPARED_FRACTION, MOST_SPARED_BYTES);
	disk_space_update(space);
}

void disk_space_update(struct disk_space *space)
{
	struct rlimit file_size;
	struct stat status;
	uint64_t free_bytes;

	space->limit_bytes = UINT64_MAX;
	if (fstat(space->fd, &status) || !S_ISREG(status.st_mode))
		return;
	if (read_free_bytes(space->fd, &free_bytes))
		space->limit_bytes = (uint64_t)status.st_size + free_bytes -
				     MIN(free_bytes, space->spared_bytes);
	space->is_ulimit =
		!getrlimit(RLIMIT_FSIZE, &file_size) && file_size.rlim_cur < space->limit_bytes;
	if (space->is_ulimit)
		space->limit_bytes = file_size.rlim_cur;
}
