/* Keeps the executable mappings of one process, from mmap events or from /proc. */
#include "symbols/process/address_space.h"

#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "symbols/process/live_process.h"
#include "symbols/process/proc_stat.h"

#define MAPPING_LIMIT 16384
#define PRUNING_MINIMUM 32
#define DELETED " (deleted)"

struct address_space *address_space_create(uint64_t began_ns)
{
	struct address_space *address_space = must_zalloc(sizeof(*address_space));

	address_space->began_ns = began_ns;
	return address_space;
}

struct address_space *address_space_copy(const struct address_space *parent, uint64_t began_ns)
{
	struct address_space *address_space = address_space_create(began_ns);

	address_space->start_stack = parent->start_stack;
	vector_for_each(mapping, &parent->mappings) {
		struct mapping copy = *mapping;

		copy.path = must_strdup(mapping->path);
		object_hold(copy.object);
		object_hold(copy.file_above.object);
		if (copy.file_above.object)
			copy.file_above.path = must_strdup(mapping->file_above.path);
		vector_push(&address_space->mappings, copy);
	}
	address_space->pruned_count = parent->pruned_count;

	size_t count = 0;

	if (parent->perf_map)
		address_space->inherited_maps[count++] = perf_map_hold(parent->perf_map);
	for (size_t i = 0; count < ARRAY_SIZE(address_space->inherited_maps); i++)
		address_space->inherited_maps[count++] = perf_map_hold(parent->inherited_maps[i]);
	return address_space;
}

static void mapping_free(struct mapping *mapping)
{
	object_release(mapping->object);
	free(mapping->path);
	object_release(mapping->file_above.object);
	free(mapping->file_above.path);
}

void address_space_destroy(struct address_space *address_space)
{
	if (!address_space)
		return;
	vector_for_each(mapping, &address_space->mappings)
		mapping_free(mapping);
	vector_free(&address_space->mappings);
	map_clear(&address_space->jit_layouts);
	perf_map_release(address_space->perf_map);
	for (size_t i = 0; i < ARRAY_SIZE(address_space->inherited_maps); i++)
		perf_map_release(address_space->inherited_maps[i]);
	free(address_space);
}

static void drop_mapping(struct address_space *address_space, size_t index)
{
	struct mapping *mapping = &address_space->mappings.items[index];

	mapping_free(mapping);
	memmove(mapping, mapping + 1, (--address_space->mappings.count - index) * sizeof(*mapping));
}

/* The newest mapping that the event overlaps, or NULL. */
static const struct mapping *find_overlapped(const struct address_space *address_space,
					     const struct process_event *event)
{
	for (size_t i = address_space->mappings.count; i--;) {
		const struct mapping *mapping = &address_space->mappings.items[i];

		if (mapping->start < event->end && event->start < mapping->end)
			return mapping;
	}
	return NULL;
}

static char *copy_path(const char *path)
{
	char *copy = must_strdup(path);

	if (ends_with(copy, DELETED))
		copy[strlen(copy) - strlen(DELETED)] = '\0';
	return copy;
}

/*
 * Whether no named file is behind the mapping. Pages from MAP_HUGETLB, a memfd or hugetlbfs have an
 * inode, but one with no name.
 */
static bool may_hold_moved_code(const struct process_event *event)
{
	return !maps_a_file(event) || ends_with(event->path, DELETED) ||
	       starts_with(event->path, "/anon_hugepage");
}

static bool is_inaccessible(const char *line)
{
	const char *permissions = strchr(line, ' ');

	return permissions && starts_with(permissions, " ---");
}

/* Whether the first file that is mapped above an address is this one, but not from its start. */
static bool is_mapped_above(uint32_t tid, uint64_t address, uint64_t inode)
{
	scoped_buffer struct buffer maps = { 0 };

	if (!live_process_read_file(&maps, tid, "maps"))
		return false;
	for (char *rest = maps.bytes, *line; (line = strsep(&rest, "\n"));) {
		struct process_event above = { 0 };

		if (parse_mapping_line(line, &above) && above.start >= address &&
		    (above.inode == inode || !may_hold_moved_code(&above)))
			return above.inode == inode && above.file_offset;
	}
	return false;
}

/*
 * Whether a new mapping is a copy of the code that `old` had there. perf reports no munmap, so
 * `old` may instead be of a library that was unloaded. The program never is, and a library is still
 * loaded if the rest of it is mapped above.
 */
static bool is_moved_code(const struct mapping *old, const struct process_event *event)
{
	if (!old || !old->object || event->inode == old->inode || !may_hold_moved_code(event))
		return false;
	return old->is_program ||
	       (!event->is_recorded && is_mapped_above(event->tid, event->end, old->inode));
}

bool address_space_add(struct address_space *address_space, const struct process_event *event,
		       struct object *object)
{
	bool is_vdso = !event->inode && !strcmp(event->path, "[vdso]");
	bool is_anonymous = !maps_a_file(event) && !is_vdso;
	const struct mapping *old =
		may_hold_moved_code(event) ? find_overlapped(address_space, event) : NULL;

	/* A JIT compiler makes the same pages executable over and over. */
	if (is_anonymous && old && old->is_anonymous && old->start <= event->start &&
	    event->end <= old->end)
		return true;
	if (address_space->mappings.count == MAPPING_LIMIT) {
		object_release(object);
		return false;
	}

	struct mapping mapping = { .start = event->start,
				   .end = event->end,
				   .mapped_ns = event->time_ns };

	if (is_moved_code(old, event)) {
		object_release(object);
		mapping.file_offset = old->file_offset + (event->start - old->start);
		mapping.object = object_hold(old->object);
		mapping.path = must_strdup(old->path);
		mapping.inode = old->inode;
		mapping.is_program = old->is_program;
	} else {
		mapping.file_offset = event->file_offset;
		mapping.object = object;
		mapping.path = copy_path(is_anonymous ? "[anon]" : event->path);
		mapping.inode = event->inode;
		/* exec maps the program before its interpreter. */
		mapping.is_program = !address_space->mappings.count && !is_anonymous;
		mapping.is_anonymous = is_anonymous;
		mapping.is_vdso = is_vdso;
	}
	vector_push(&address_space->mappings, mapping);
	return true;
}

/* "7f00-7f10 r-xp 00002000 fe:00 1234   /usr/lib/libc.so.6" */
bool parse_mapping_line(char *line, struct process_event *event)
{
	char *next;

	event->start = strtoull(line, &next, 16);
	if (*next != '-')
		return false;
	event->end = strtoull(next + 1, &next, 16);
	if (strnlen(next, 6) < 6)
		return false;
	event->is_data = next[3] != 'x';
	event->is_shared = next[4] == 's';
	event->file_offset = strtoull(next + 6, &next, 16);

	uint32_t major = (uint32_t)strtoul(next, &next, 16);

	if (*next != ':')
		return false;

	/* musl's makedev() evaluates its arguments twice. */
	uint32_t minor = (uint32_t)strtoul(next + 1, &next, 16);

	event->device = makedev(major, minor);
	event->inode = strtoull(next, &next, 10);
	event->path = next + strspn(next, " ");
	return true;
}

/* Notes `above` as the file above each mapping from `first` on, unless it is their own file. */
static void set_files_above(struct objects *objects, struct address_space *address_space,
			    size_t first, const struct process_event *above)
{
	for (size_t i = first; i < address_space->mappings.count; i++) {
		struct mapping *mapping = &address_space->mappings.items[i];
		struct object *object =
			mapping->inode == above->inode ? NULL : objects_open(objects, above);

		if (object)
			mapping->file_above =
				(struct file_above){ .object = object,
						     .path = copy_path(above->path),
						     .start = above->start,
						     .file_offset = above->file_offset,
						     .is_code = !above->is_data };
	}
}

struct address_space *address_space_read(struct objects *objects, uint32_t tid)
{
	scoped_buffer struct buffer maps = { 0 };
	uint64_t start_stack = proc_stat_read(tid, STAT_START_STACK), read_ns = now_ns();

	if (!start_stack || !read_file(&maps, "/proc/%" PRIu32 "/maps", tid) ||
	    proc_stat_read(tid, STAT_START_STACK) != start_stack)
		return NULL;

	struct address_space *address_space = address_space_create(0);
	char *rest = maps.bytes;
	size_t first_candidate = 0; /* the mappings from this one on may hold moved code */

	address_space->start_stack = start_stack;
	for (char *line; (line = strsep(&rest, "\n"));) {
		struct process_event event = { .kind = PROCESS_MAP,
					       .tid = tid,
					       .time_ns = read_ns };

		if (!parse_mapping_line(line, &event) || is_inaccessible(line))
			continue;
		/* A file that is mapped from its start has nothing below it. */
		if (event.inode && event.file_offset && !event.is_shared) {
			set_files_above(objects, address_space, first_candidate, &event);
			first_candidate = address_space->mappings.count;
		}
		if (!event.is_data) {
			struct object *object = objects_open(objects, &event);

			event.time_ns = 0;
			address_space_add(address_space, &event, object);
		}
		if (!may_hold_moved_code(&event))
			first_candidate = address_space->mappings.count;
	}
	address_space->pruned_count = address_space->mappings.count;
	return address_space;
}

const struct mapping *address_space_find(const struct address_space *address_space,
					 uint64_t address, uint64_t time_ns)
{
	if (!address_space)
		return NULL;
	for (size_t i = address_space->mappings.count; i--;) {
		const struct mapping *mapping = &address_space->mappings.items[i];

		if (address >= mapping->start && address < mapping->end &&
		    mapping->mapped_ns <= time_ns)
			return mapping;
	}
	return NULL;
}

static const char *look_up(struct perf_map *map, uint64_t time_ns, uint64_t address,
			   uint64_t *offset)
{
	if (!map)
		return NULL;
	perf_map_update(map, time_ns);
	return perf_map_find(map, address, offset);
}

const char *address_space_jit_name(struct address_space *address_space, uint32_t pid, uint32_t tid,
				   uint64_t time_ns, uint64_t address, uint64_t *offset)
{
	if (!address_space->perf_map && address_space->start_stack &&
	    time_ns > address_space->perf_map_tried_ns) {
		address_space->perf_map_tried_ns = now_ns();
		address_space->perf_map =
			perf_map_create_watched(pid, tid, address_space->start_stack);
	}

	const char *name = look_up(address_space->perf_map, time_ns, address, offset);

	/* Code that was compiled before a fork is only in the perf map of an ancestor. */
	for (size_t i = 0; !name && i < ARRAY_SIZE(address_space->inherited_maps); i++)
		name = look_up(address_space->inherited_maps[i], address_space->began_ns, address,
			       offset);
	return name;
}

static bool is_replaced(const struct address_space *address_space, size_t index,
			uint64_t watermark_ns)
{
	const struct mapping *old = &address_space->mappings.items[index];

	for (size_t i = index + 1; i < address_space->mappings.count; i++) {
		const struct mapping *newer = &address_space->mappings.items[i];

		if (newer->mapped_ns <= watermark_ns && newer->start <= old->start &&
		    old->end <= newer->end)
			return true;
	}
	return false;
}

void address_space_prune(struct address_space *address_space, uint64_t watermark_ns)
{
	/* The search is quadratic, so it waits until the list has doubled. */
	if (address_space->mappings.count < MAX(2 * address_space->pruned_count, PRUNING_MINIMUM))
		return;
	for (size_t i = address_space->mappings.count; i--;) {
		if (is_replaced(address_space, i, watermark_ns))
			drop_mapping(address_space, i);
	}
	address_space->pruned_count = address_space->mappings.count;
}
