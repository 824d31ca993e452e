/* Reads and caches blocks of mapped files. */
#include "symbols/code/code_cache.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/isolate.h"
#include "base/watchdog.h"
#include "symbols/files/file_access.h"

#define BLOCK_BYTES 8192
#define BLOCK_LIMIT 256

struct block {
	ssize_t size; /* below 1 if it cannot be read */
	uint8_t bytes[BLOCK_BYTES];
};

struct block_read {
	struct code_file file; /* with a descriptor of its own */
	uint64_t offset;
	struct block block;
};

static int read_block(void *context)
{
	struct block_read *read = context;
	scoped_fd int fd = reopen_for_reading(read->file.path_fd);

	if (fd >= 0)
		read->block.size = pread(fd, read->block.bytes, BLOCK_BYTES, (off_t)read->offset);
	return -1;
}

static void run_read(void *context)
{
	struct block_read *read = context;
	scoped_free char *link = must_asprintf("/proc/self/fd/%d", read->file.path_fd);
	char path[PATH_MAX] = "";

	if (readlink(link, path, sizeof(path) - 1) > 0 &&
	    watchdog_enter_file(read->file.device, read->file.inode, path))
		watchdog_call(device_has_server(read->file.device), read_block, read);
}

static void free_read(void *context)
{
	struct block_read *read = context;

	close_fd(&read->file.path_fd);
	free(read);
}

static const struct block *obtain_block(struct code_cache *cache, const struct code_file *file,
					uint64_t offset)
{
	uint64_t key[] = { file->version, offset };
	struct block *block = map_find(&cache->blocks, key, sizeof(key));

	if (block) {
		map_touch(&cache->blocks, block);
		return block;
	}

	struct block_read *read = must_zalloc(sizeof(*read));

	read->file = *file;
	read->file.path_fd = fcntl(file->path_fd, F_DUPFD_CLOEXEC, 0);
	read->offset = offset;

	enum work_outcome outcome = watchdog_run(run_read, free_read, read);

	if (outcome == WORK_ABANDONED)
		return NULL;
	/*
	 * A failed read is cached too, or each stack would try again. A refusal is not, since the
	 * stall may end.
	 */
	if (outcome == WORK_DONE) {
		if (cache->blocks.count == BLOCK_LIMIT)
			map_remove(&cache->blocks, map_first(&cache->blocks));
		block = map_obtain(&cache->blocks, key, sizeof(key), sizeof(*block), NULL);
		*block = read->block;
	}
	free_read(read);
	return block;
}

bool code_cache_read(struct code_cache *cache, const struct code_file *file, uint64_t offset,
		     void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		size_t skipped = (offset + done) % BLOCK_BYTES;
		size_t part = MIN(size - done, BLOCK_BYTES - skipped);
		const struct block *block = obtain_block(cache, file, offset + done - skipped);

		if (!block || block->size < (ssize_t)(skipped + part))
			return false;
		memcpy((uint8_t *)bytes + done, block->bytes + skipped, part);
		done += part;
	}
	return true;
}

void code_cache_clear(struct code_cache *cache)
{
	map_clear(&cache->blocks);
}
