/* The executable mappings of one program in one process. */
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
#define DELETED " (deleted)"

struct space *space_create(uint64_t began_ns)
{
	struct space *space = must_zalloc(sizeof(*space));

	space->began_ns = began_ns;
	return space;
}

struct space *space_copy(const struct space *parent, uint64_t began_ns)
{
	struct space *space = space_create(began_ns);

	space->start_stack = parent->start_stack;
	vector_for_each(mapping, &parent->mappings) {
		struct mapping copy = *mapping;

		copy.path = must_strdup(mapping->path);
		object_hold(copy.object);
		if (object_hold(copy.anchor.object))
			copy.anchor.path = must_strdup(mapping->anchor.path);
		vector_push(&space->mappings, copy);
	}
	space->pruned_count = parent->pruned_count;

	size_t count = 0;

	if (parent->perf_map)
		space->inherited_maps[count++] = perf_map_hold(parent->perf_map);
	for (size_t i = 0; count < ARRAY_SIZE(space->inherited_maps); i++)
		space->inherited_maps[count++] = perf_map_hold(parent->inherited_maps[i]);
	return space;
}

static void mapping_free(struct mapping *mapping)
{
	object_release(mapping->object);
	free(mapping->path);
	object_release(mapping->anchor.object);
	free(mapping->anchor.path);
}

void space_destroy(struct space *space)
{
	if (!space)
		return;
	vector_for_each(mapping, &space->mappings)
		mapping_free(mapping);
	vector_free(&space->mappings);
	map_clear(&space->generated_layouts);
	perf_map_release(space->perf_map);
	for (size_t i = 0; i < ARRAY_SIZE(space->inherited_maps); i++)
		perf_map_release(space->inherited_maps[i]);
	free(space);
}

static void drop_mapping(struct space *space, size_t index)
{
	struct mapping *mapping = &space->mappings.items[index];

	mapping_free(mapping);
	memmove(mapping, mapping + 1, (--space->mappings.count - index) * sizeof(*mapping));
}

/* The newest mapping that the event overlaps, or NULL. */
static const struct mapping *find_overlapped(const struct space *space,
					     const struct process_event *event)
{
	for (size_t i = space->mappings.count; i--;) {
		const struct mapping *mapping = &space->mappings.items[i];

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

/* Pages from MAP_HUGETLB, a memfd or hugetlbfs have an inode, but one with no name. */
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

/* Unmapping is not reported, so the old mapping may instead be of a library that has gone. */
static bool is_moved_code(const struct mapping *old, const struct process_event *event)
{
	if (!old || !old->object || event->inode == old->inode || !may_hold_moved_code(event))
		return false;
	return old->is_program ||
	       (!event->is_recorded && is_mapped_above(event->tid, event->end, old->inode));
}

bool space_add(struct space *space, const struct process_event *event, struct object *object)
{
	bool is_vdso = !event->inode && !strcmp(event->path, "[vdso]");
	bool is_anonymous = !maps_a_file(event) && !is_vdso;
	const struct mapping *old =
		may_hold_moved_code(event) ? find_overlapped(space, event) : NULL;

	/* A JIT compiler makes the same pages executable over and over. */
	if (is_anonymous && old && old->is_anonymous && old->start <= event->start &&
	    event->end <= old->end)
		return true;
	if (space->mappings.count == MAPPING_LIMIT) {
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
		mapping.is_program = !space->mappings.count && !is_anonymous;
		mapping.is_anonymous = is_anonymous;
		mapping.is_vdso = is_vdso;
	}
	vector_push(&space->mappings, mapping);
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
	event->device = makedev(major, (uint32_t)strtoul(next + 1, &next, 16));
	event->inode = strtoull(next, &next, 10);
	event->path = next + strspn(next, " ");
	return true;
}

/* Gives the anchor to the mappings from `first` on, unless it is a part of their own file. */
static void set_anchors(struct objects *objects, struct space *space, size_t first,
			const struct process_event *above)
{
	for (size_t i = first; i < space->mappings.count; i++) {
		struct mapping *mapping = &space->mappings.items[i];
		struct object *object =
			mapping->inode == above->inode ? NULL : objects_open(objects, above);

		if (object)
			mapping->anchor = (struct anchor){ .object = object,
							   .path = copy_path(above->path),
							   .start = above->start,
							   .file_offset = above->file_offset,
							   .is_code = !above->is_data };
	}
}

struct space *space_read(struct objects *objects, uint32_t tid)
{
	scoped_buffer struct buffer maps = { 0 };
	uint64_t start_stack = proc_stat_read(tid, STAT_START_STACK), read_ns = now_ns();

	if (!start_stack || !read_file(&maps, "/proc/%" PRIu32 "/maps", tid) ||
	    proc_stat_read(tid, STAT_START_STACK) != start_stack)
		return NULL;

	struct space *space = space_create(0);
	char *rest = maps.bytes;
	size_t unanchored = 0; /* the mappings from this one on may hold moved code */

	space->start_stack = start_stack;
	for (char *line; (line = strsep(&rest, "\n"));) {
		struct process_event event = { .kind = PROCESS_MAP,
					       .tid = tid,
					       .time_ns = read_ns };

		if (!parse_mapping_line(line, &event) || is_inaccessible(line))
			continue;
		/* A file that is mapped from its start has nothing below it. */
		if (event.inode && event.file_offset && !event.is_shared) {
			set_anchors(objects, space, unanchored, &event);
			unanchored = space->mappings.count;
		}
		if (!event.is_data) {
			struct object *object = objects_open(objects, &event);

			event.time_ns = 0;
			space_add(space, &event, object);
		}
		if (!may_hold_moved_code(&event))
			unanchored = space->mappings.count;
	}
	space->pruned_count = space->mappings.count;
	return space;
}

const struct mapping *space_find(const struct space *space, uint64_t address, uint64_t time_ns)
{
	for (size_t i = space ? space->mappings.count : 0; i--;) {
		const struct mapping *mapping = &space->mappings.items[i];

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

const char *space_generated_name(struct space *space, uint32_t pid, uint32_t tid, uint64_t time_ns,
				 uint64_t address, uint64_t *offset)
{
	if (!space->perf_map && space->start_stack && time_ns > space->perf_map_tried_ns) {
		space->perf_map_tried_ns = now_ns();
		space->perf_map = perf_map_create_watched(pid, tid, space->start_stack);
	}

	const char *name = look_up(space->perf_map, time_ns, address, offset);

	for (size_t i = 0; !name && i < ARRAY_SIZE(space->inherited_maps); i++)
		name = look_up(space->inherited_maps[i], space->began_ns, address, offset);
	return name;
}

static bool is_replaced(const struct space *space, size_t index, uint64_t horizon_ns)
{
	const struct mapping *old = &space->mappings.items[index];

	for (size_t i = index + 1; i < space->mappings.count; i++) {
		const struct mapping *new = &space->mappings.items[i];

		if (new->mapped_ns <= horizon_ns &&new->start <= old->start && old->end <= new->end)
			return true;
	}
	return false;
}

void space_prune(struct space *space, uint64_t horizon_ns)
{
	/* The search is quadratic, so it waits until the list has doubled. */
	if (space->mappings.count < MAX(2 * space->pruned_count, 32))
		return;
	for (size_t i = space->mappings.count; i--;) {
		if (is_replaced(space, i, horizon_ns))
			drop_mapping(space, i);
	}
	space->pruned_count = space->mappings.count;
}
