/* Reads /tmp/perf-PID.map as it grows. */
#include "symbols/process/perf_map.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/isolate.h"
#include "base/text.h"
#include "base/units.h"
#include "base/watchdog.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/files/file_access.h"
#include "symbols/process/proc_stat.h"

#define FILE_LIMIT ((uint64_t)64 << 20)
#define TOTAL_LIMIT ((uint64_t)256 << 20)
#define LINE_LIMIT 4096
#define CHUNK_BYTES 65536
/* Start times and file times are both as coarse as a clock tick. */
#define CLOCK_SLACK_NS (20 * NS_PER_MS)

/* The bytes read from all maps together, which TOTAL_LIMIT bounds. */
static _Atomic uint64_t total_consumed_bytes;

struct perf_map {
	_Atomic uint32_t references;
	/* While this is set, the fields below belong to a worker, which may be stuck. */
	atomic_bool is_updating;
	uint32_t pid, tid;
	uint64_t start_ticks;	 /* tells the process from a later one with its pid */
	struct file_access *tmp; /* with the process's /tmp as its root */

	struct symbol_table symbols;
	uint32_t entries; /* each is ranked by its number, so that the latest wins */
	uint64_t updated_ns;
	uint64_t inode;
	uint64_t consumed_bytes; /* bytes, up to the end of the last whole line */
	struct buffer last_line; /* if the file no longer has it, it was rewritten */
};

static struct file_access *capture_tmp(uint32_t tid)
{
	struct file_access *access = file_access_capture(tid);

	if (access && file_access_chroot(access, "/tmp"))
		return access;
	file_access_destroy(access);
	return NULL;
}

struct perf_map *perf_map_create(uint32_t pid, uint32_t tid)
{
	struct perf_map map = { .references = 1,
				.pid = pid,
				.tid = tid,
				.start_ticks = proc_stat_read(pid, STAT_START_TIME),
				.tmp = capture_tmp(tid) };

	return map.tmp ? must_memdup(&map, sizeof(map)) : NULL;
}

struct creation {
	uint32_t pid, tid;
	uint64_t start_stack;
	struct perf_map *map;
};

static void create_if_same(void *context)
{
	struct creation *creation = context;

	if (proc_stat_read(creation->tid, STAT_START_STACK) == creation->start_stack)
		creation->map = perf_map_create(creation->pid, creation->tid);
}

static void discard_creation(void *context)
{
	struct creation *creation = context;

	perf_map_release(creation->map);
	free(creation);
}

struct perf_map *perf_map_create_watched(uint32_t pid, uint32_t tid, uint64_t start_stack)
{
	struct creation *creation = must_malloc(sizeof(*creation));

	*creation = (struct creation){ .pid = pid, .tid = tid, .start_stack = start_stack };
	if (watchdog_run(create_if_same, discard_creation, creation) == WORK_ABANDONED)
		return NULL;

	struct perf_map *map = creation->map;

	free(creation);
	return map;
}

static void forget_entries(struct perf_map *map)
{
	symbol_table_free(&map->symbols);
	buffer_free(&map->last_line);
	total_consumed_bytes -= map->consumed_bytes;
	map->consumed_bytes = map->entries = 0;
}

struct perf_map *perf_map_hold(struct perf_map *map)
{
	if (map)
		map->references++;
	return map;
}

void perf_map_release(struct perf_map *map)
{
	if (!map || --map->references)
		return;
	forget_entries(map);
	file_access_destroy(map->tmp);
	free(map);
}

/* "7f3c10 1a0 name", with or without 0x. */
static void add_line(struct perf_map *map, char *line)
{
	char *size_text, *name;
	uint64_t address = strtoull(line, &size_text, 16), size = strtoull(size_text, &name, 16);

	if (size_text == line || (*name != ' ' && *name != '\t'))
		return;
	name += strspn(name, " \t");
	name[strcspn(name, "\r")] = '\0';
	symbol_table_add(&map->symbols, address, size, name, ++map->entries);
}

/* Returns how many bytes were whole lines. */
static size_t add_lines(struct perf_map *map, char *text, size_t size)
{
	char *line = text;

	for (char *end; (end = memchr(line, '\n', size - (size_t)(line - text))); line = end + 1) {
		if (end - line > LINE_LIMIT)
			continue;
		buffer_truncate(&map->last_line, 0);
		buffer_append(&map->last_line, line, (size_t)(end + 1 - line));
		*end = '\0';
		add_line(map, line);
	}
	return (size_t)(line - text);
}

static void read_lines(struct perf_map *map, int fd, uint64_t file_size)
{
	scoped_free char *chunk = must_malloc(CHUNK_BYTES);

	while (map->consumed_bytes < MIN(file_size, FILE_LIMIT) &&
	       total_consumed_bytes < TOTAL_LIMIT) {
		ssize_t size = pread(fd, chunk, CHUNK_BYTES, (off_t)map->consumed_bytes);
		size_t whole = size > 0 ? add_lines(map, chunk, (size_t)size) : 0;

		/* The last line is still being written. */
		if (!whole && size < CHUNK_BYTES)
			return;
		/* A whole chunk with no newline is no entry, and is skipped. */
		if (!whole) {
			buffer_truncate(&map->last_line, 0);
			whole = CHUNK_BYTES;
		}
		map->consumed_bytes += whole;
		total_consumed_bytes += whole;
	}
}

/* Whether this is the file that was read before, and has only grown. */
static bool has_only_grown(const struct perf_map *map, int fd, const struct stat *status)
{
	const struct buffer *line = &map->last_line;
	char found[LINE_LIMIT + 1];

	if (status->st_ino != map->inode || (uint64_t)status->st_size < map->consumed_bytes)
		return false;
	if (pread(fd, found, line->size, (off_t)(map->consumed_bytes - line->size)) !=
	    (ssize_t)line->size)
		return false;
	return !memcmp(found, buffer_text(line), line->size);
}

/* Nobody removes these files, so one may be left from an earlier process with the same pid. */
static bool is_older_than_process(const struct perf_map *map, const struct stat *status)
{
	uint64_t started_ns = map->start_ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
	uint64_t age_ns = read_clock_ns(CLOCK_BOOTTIME) - started_ns;

	return timespec_ns(status->st_mtim) + CLOCK_SLACK_NS <
	       read_clock_ns(CLOCK_REALTIME) - age_ns;
}

/* The process may drop privileges. Once it is gone, its last known credentials hold. */
static void renew_access(struct perf_map *map)
{
	struct file_access *tmp = capture_tmp(map->pid);

	if (!tmp)
		tmp = capture_tmp(map->tid);
	if (tmp && proc_stat_read(map->pid, STAT_START_TIME) == map->start_ticks) {
		file_access_destroy(map->tmp);
		map->tmp = tmp;
	} else {
		file_access_destroy(tmp);
	}
}

struct located_map {
	struct perf_map *map;
	int path_fd;
};

/* For watchdog_call(), to which -1 means that there is no descriptor to hand back. */
static int read_new_lines(void *context)
{
	const struct located_map *located = context;
	struct perf_map *map = located->map;
	scoped_fd int fd = file_access_reopen(map->tmp, located->path_fd);
	struct stat status;

	/* Anybody can create a file in /tmp, so it must belong to root or to the process's user. */
	if (fd < 0 || fstat(fd, &status) || (status.st_uid && status.st_uid != map->tmp->uid) ||
	    is_older_than_process(map, &status))
		return -1;
	if (!has_only_grown(map, fd, &status))
		forget_entries(map);
	map->inode = status.st_ino;
	read_lines(map, fd, (uint64_t)status.st_size);
	return -1;
}

static void update(void *context)
{
	struct perf_map *map = context;
	struct stat status;

	renew_access(map);

	scoped_free char *path =
		must_asprintf("/tmp/perf-%" PRIu32 ".map", map->tmp->namespace_pid);
	scoped_fd int path_fd =
		file_access_locate(map->tmp, base_name(path), REFUSE_LINKS, &status);

	if (path_fd >= 0 && watchdog_enter_file(status.st_dev, status.st_ino, path))
		watchdog_call(device_has_server(status.st_dev), read_new_lines,
			      &(struct located_map){ .map = map, .path_fd = path_fd });
}

static void end_update(void *context)
{
	struct perf_map *map = context;

	map->is_updating = false;
	perf_map_release(map);
}

void perf_map_update(struct perf_map *map, uint64_t time_ns)
{
	if (map->is_updating || time_ns <= map->updated_ns)
		return;
	map->updated_ns = now_ns();
	map->is_updating = true;
	if (watchdog_run(update, end_update, perf_map_hold(map)) != WORK_ABANDONED)
		end_update(map);
}

const char *perf_map_find(struct perf_map *map, uint64_t address, uint64_t *offset)
{
	return map->is_updating ? NULL : symbol_table_find_highest(&map->symbols, address, offset);
}
