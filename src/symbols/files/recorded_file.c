/* Finds on this machine a file that a process in a recording had mapped. */
#include "symbols/files/recorded_file.h"

#include <string.h>

#include "base/isolate.h"
#include "base/units.h"
#include "base/watchdog.h"
#include "symbols/files/mapped_file.h"

char *perf_cache_path(const struct build_id *id, const char *entry)
{
	const char *home = getenv("HOME");
	struct buffer path = { 0 };

	if (!id->size || !home)
		return NULL;
	buffer_printf(&path, "%s/.debug/.build-id/", home);
	for (uint32_t i = 0; i < id->size; i++)
		buffer_printf(&path, i ? "%02x" : "%02x/", id->bytes[i]);
	buffer_printf(&path, "/%s", entry);
	return path.bytes;
}

struct candidate {
	int path_fd;
	struct build_id id;
	bool wants_id, is_readable;
};

static int read_candidate(void *context)
{
	struct candidate *candidate = context;
	scoped_fd int fd = reopen_for_reading(candidate->path_fd);
	Elf *elf = fd >= 0 && candidate->wants_id ? elf_file_open(fd) : NULL;

	candidate->is_readable = fd >= 0;
	if (elf)
		candidate->id = elf_file_build_id(elf);
	elf_end(elf);
	return -1;
}

/* An O_PATH descriptor, if the file is readable and has any build id that is wanted; or -1. */
static int open_if_same(const struct file_access *access, const char *path,
			const struct build_id *wanted, struct stat *status)
{
	scoped_fd int fd =
		access && path ? file_access_locate(access, path, FOLLOW_LINKS, status) : -1;
	struct candidate candidate = { .path_fd = fd, .wants_id = wanted->size };

	/* The files of /proc and /sys, some of which act when they are read, have no size. */
	if (fd < 0 || !status->st_size ||
	    !watchdog_enter_file(status->st_dev, status->st_ino, path))
		return -1;
	watchdog_call(device_has_server(status->st_dev), read_candidate, &candidate);
	watchdog_leave();
	if (!candidate.is_readable)
		return -1;
	if (wanted->size && (!candidate.id.size || !build_ids_agree(&candidate.id, wanted)))
		return -1;
	return take_fd(&fd);
}

int recorded_file_open(const struct process_event *mapping, const struct debug_sources *sources,
		       struct stat *status)
{
	static const struct file_access own = { .root_fd = -1, .has_own_credentials = true };
	const struct build_id *id = &mapping->build_id;
	scoped_fd int fd = open_if_same(sources->symfs, mapping->path, id, status);

	if (fd >= 0)
		return take_fd(&fd);
	fd = open_if_same(&own, mapping->path, id, status);
	/* With no build id, it must be the same inode, and unchanged since the recording. */
	if (fd >= 0 && (id->size || (is_mapped_inode(fd, mapping, status) &&
				     timespec_ns(status->st_mtim) <= sources->recorded_at_ns)))
		return take_fd(&fd);

	scoped_free char *cached = perf_cache_path(id, "elf");

	return open_if_same(&own, cached, id, status);
}
