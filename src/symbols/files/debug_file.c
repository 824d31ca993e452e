/* Finds the separate files that hold an object's symbols and DWARF. */
#include "symbols/files/debug_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <string.h>
#include <unistd.h>

#include "base/isolate.h"
#include "base/text.h"
#include "base/watchdog.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define CHECKSUM_LIMIT ((off_t)1 << 30)

/* The file must have this build id, or if that is empty, this CRC from .gnu_debuglink. */
struct wanted_file {
	struct debug_search *search;
	struct build_id id;
	uint32_t checksum;
	struct debug_file found;
};

static bool has_checksum(int fd, uint32_t expected)
{
	uint8_t chunk[65536];
	uint32_t checksum = 0;
	off_t offset = 0;

	for (ssize_t size;
	     offset < CHECKSUM_LIMIT && (size = pread(fd, chunk, sizeof(chunk), offset)) > 0;
	     offset += size)
		checksum = lzma_crc32(chunk, (size_t)size, checksum);
	return checksum == expected;
}

/* Keeps the file if it is the wanted one. Takes over the descriptor, which may be -1. */
static bool accept_if_wanted(struct wanted_file *wanted, int fd)
{
	Elf *elf = fd < 0 ? NULL : elf_file_open(fd);
	struct build_id id = elf ? elf_file_build_id(elf) : (struct build_id){ 0 };
	/* .gnu_debuglink can name the stripped object itself. */
	bool is_useful =
		elf && (elf_file_section(elf, ".symtab", NULL) || elf_file_debug_bytes(elf));

	if (is_useful && build_ids_equal(&id, &wanted->id) &&
	    (id.size || has_checksum(fd, wanted->checksum))) {
		wanted->found = (struct debug_file){ .elf = elf, .fd = fd };
		return true;
	}
	elf_end(elf);
	close_fd(&fd);
	return false;
}

static bool try_as(struct wanted_file *wanted, const struct file_access *access, const char *path)
{
	struct stat status;
	scoped_fd int path_fd =
		access ? file_access_locate(access, path, FOLLOW_LINKS, &status) : -1;

	if (path_fd < 0)
		return false;
	if (!is_isolated() && device_has_server(status.st_dev)) {
		wanted->search->needs_isolation = true;
		return false;
	}
	if (!watchdog_enter_file(status.st_dev, status.st_ino, path))
		return false;
	/* A file that is found is read next, so the watchdog goes on blaming it for stalls. */
	if (accept_if_wanted(wanted, file_access_reopen(access, path_fd)))
		return true;
	watchdog_leave();
	return false;
}

static bool try_in_symfs(struct wanted_file *wanted, const char *path)
{
	return try_as(wanted, wanted->search->sources->symfs, path);
}

/* Takes over the path. */
static bool try_as_process(struct wanted_file *wanted, char *path)
{
	bool found = try_in_symfs(wanted, path) || try_as(wanted, wanted->search->access, path);

	free(path);
	return found;
}

static bool try_build_id(struct wanted_file *wanted)
{
	scoped_buffer struct buffer path = { 0 };

	if (!wanted->id.size)
		return false;
	buffer_puts(&path, DEBUG_DIRECTORY "/.build-id/");
	for (uint32_t i = 0; i < wanted->id.size; i++)
		buffer_printf(&path, i ? "%02x" : "%02x/", wanted->id.bytes[i]);
	buffer_puts(&path, ".debug");

	/* The host's debug packages serve containers too, but only with the rights of nobody. */
	struct file_access *nobody =
		wanted->search->access->root_fd < 0 ? NULL : file_access_of_nobody();
	bool found = try_as_process(wanted, must_strdup(path.bytes)) ||
		     try_as(wanted, nobody, path.bytes);

	file_access_destroy(nobody);
	return found;
}

/* The places where GDB looks for the name in .gnu_debuglink. */
static bool try_debuglink(struct wanted_file *wanted, const char *name)
{
	const char *path = wanted->search->path;
	int length = (int)(base_name(path) - path);

	if (!name || path[0] != '/')
		return false;
	return try_as_process(wanted, must_asprintf("%.*s%s", length, path, name)) ||
	       try_as_process(wanted, must_asprintf("%.*s.debug/%s", length, path, name)) ||
	       try_as_process(wanted, must_asprintf(DEBUG_DIRECTORY "%.*s%s", length, path, name));
}

/* The name in .gnu_debugaltlink may be absolute. */
static bool try_debugaltlink(struct wanted_file *wanted, const char *name)
{
	if (name[0] == '/')
		return try_as_process(wanted, must_strdup(name));
	return try_debuglink(wanted, name);
}

/* --symfs may hold an unstripped copy under the object's own name. */
static bool try_copy(struct wanted_file *wanted)
{
	return wanted->id.size && wanted->search->path[0] == '/' &&
	       try_in_symfs(wanted, wanted->search->path);
}

static void try_download(struct wanted_file *wanted)
{
	struct debuginfod *debuginfod = wanted->search->sources->debuginfod;

	if (!debuginfod || !wanted->id.size || wanted->search->needs_isolation)
		return;
	watchdog_enter_timed_wait();

	int fd = debuginfod_open(debuginfod, &wanted->id, &wanted->search->pending);

	watchdog_leave();
	accept_if_wanted(wanted, fd);
}

struct debug_file debug_file_find(struct debug_search *search, Elf *object)
{
	struct wanted_file wanted = { .search = search,
				      .id = elf_file_build_id(object),
				      .found.fd = -1 };
	const char *link = dwelf_elf_gnu_debuglink(object, &wanted.checksum);

	if (!try_build_id(&wanted) && !try_debuglink(&wanted, link) && !try_copy(&wanted))
		try_download(&wanted);
	search->missed |= !wanted.found.elf;
	return wanted.found;
}

struct debug_file debug_file_find_shared(struct debug_search *search, const char *name,
					 const struct build_id *id)
{
	struct wanted_file wanted = { .search = search, .id = *id, .found.fd = -1 };

	if (id->size && !try_build_id(&wanted) && !try_debugaltlink(&wanted, name))
		try_download(&wanted);
	search->missed |= !wanted.found.elf;
	return wanted.found;
}
