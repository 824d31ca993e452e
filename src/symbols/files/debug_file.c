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

struct hunt {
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

/* Takes over the descriptor. */
static bool consider(struct hunt *hunt, int fd)
{
	Elf *elf = fd < 0 ? NULL : elf_file_open(fd);
	struct build_id id = elf ? elf_file_build_id(elf) : (struct build_id){ 0 };
	/* A link can name the stripped object itself. */
	bool is_useful =
		elf && (elf_file_section(elf, ".symtab", NULL) || elf_file_debug_bytes(elf));

	if (is_useful && build_ids_equal(&id, &hunt->id) &&
	    (id.size || has_checksum(fd, hunt->checksum))) {
		hunt->found = (struct debug_file){ .elf = elf, .fd = fd };
		return true;
	}
	elf_end(elf);
	close_fd(&fd);
	return false;
}

static bool try_as(struct hunt *hunt, const struct access *access, const char *path)
{
	struct stat status;
	scoped_fd int path_fd = access ? access_locate(access, path, FOLLOW_LINKS, &status) : -1;

	if (path_fd < 0)
		return false;
	if (!is_isolated() && device_has_server(status.st_dev)) {
		hunt->search->needs_isolation = true;
		return false;
	}
	if (!watchdog_enter_file(status.st_dev, status.st_ino, path))
		return false;
	/* The file that is found is the one that is read from then on, so it stays entered. */
	if (consider(hunt, access_reopen(access, path_fd)))
		return true;
	watchdog_leave();
	return false;
}

static bool try_in_symfs(struct hunt *hunt, const char *path)
{
	return try_as(hunt, hunt->search->sources->symfs, path);
}

/* Takes over the path. */
static bool try_as_process(struct hunt *hunt, char *path)
{
	bool found = try_in_symfs(hunt, path) || try_as(hunt, hunt->search->access, path);

	free(path);
	return found;
}

static bool try_build_id(struct hunt *hunt)
{
	scoped_buffer struct buffer path = { 0 };

	if (!hunt->id.size)
		return false;
	buffer_puts(&path, DEBUG_DIRECTORY "/.build-id/");
	for (uint32_t i = 0; i < hunt->id.size; i++)
		buffer_printf(&path, i ? "%02x" : "%02x/", hunt->id.bytes[i]);
	buffer_puts(&path, ".debug");
	/* The host's debug packages serve containers too, with no more than anybody's rights. */
	struct access *nobody = hunt->search->access->root_fd < 0 ? NULL : access_of_nobody();
	bool found =
		try_as_process(hunt, must_strdup(path.bytes)) || try_as(hunt, nobody, path.bytes);

	access_destroy(nobody);
	return found;
}

static bool try_link(struct hunt *hunt, const char *name)
{
	const char *path = hunt->search->path;
	int length = (int)(base_name(path) - path);

	if (!name || path[0] != '/')
		return false;
	return try_as_process(hunt, must_asprintf("%.*s%s", length, path, name)) ||
	       try_as_process(hunt, must_asprintf("%.*s.debug/%s", length, path, name)) ||
	       try_as_process(hunt, must_asprintf(DEBUG_DIRECTORY "%.*s%s", length, path, name));
}

/* --symfs may hold an unstripped copy under the object's own name. */
static bool try_copy(struct hunt *hunt)
{
	return hunt->id.size && hunt->search->path[0] == '/' &&
	       try_in_symfs(hunt, hunt->search->path);
}

static void try_download(struct hunt *hunt)
{
	struct debuginfod *debuginfod = hunt->search->sources->debuginfod;

	if (!debuginfod || !hunt->id.size || hunt->search->needs_isolation)
		return;
	watchdog_enter_timed_wait();

	int fd = debuginfod_open(debuginfod, &hunt->id, &hunt->search->pending);

	watchdog_leave();
	consider(hunt, fd);
}

struct debug_file debug_file_find(struct debug_search *search, Elf *object)
{
	struct hunt hunt = { .search = search, .id = elf_file_build_id(object), .found.fd = -1 };
	const char *link = dwelf_elf_gnu_debuglink(object, &hunt.checksum);

	if (!try_build_id(&hunt) && !try_link(&hunt, link) && !try_copy(&hunt))
		try_download(&hunt);
	search->missed |= !hunt.found.elf;
	return hunt.found;
}

struct debug_file debug_file_find_shared(struct debug_search *search, const char *name,
					 const struct build_id *id)
{
	struct hunt hunt = { .search = search, .id = *id, .found.fd = -1 };

	if (id->size && !try_build_id(&hunt) &&
	    !(name[0] == '/' ? try_as_process(&hunt, must_strdup(name)) : try_link(&hunt, name)))
		try_download(&hunt);
	search->missed |= !hunt.found.elf;
	return hunt.found;
}
