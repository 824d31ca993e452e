/* Tells which cache line an address is in. */
#include "collect/memory/data_maps.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "symbols/process/address_space.h"
#include "symbols/process/live_process.h"

#define PROCESS_LIMIT 4096
#define RANGE_LIMIT 65536
#define BASE_LIMIT 65536
/* Nothing reports an unmapping, so a live process's maps are read again as they age. */
#define STALE_NS (2 * NS_PER_SECOND)
#define RETRY_NS (50 * NS_PER_MS)

struct range {
	uint64_t start, end;
	uint64_t file_offset;
	uint64_t file; /* 0 unless it is shared */
	char *name;
};

struct process {
	VECTOR(struct range) ranges; /* by address, with no overlap */
	uint64_t read_ns;
};

static void empty(struct process *process)
{
	vector_for_each(range, &process->ranges)
		free(range->name);
	vector_free(&process->ranges);
	process->read_ns = 0;
}

static struct process *obtain(struct data_maps *maps, uint32_t pid)
{
	struct process *process =
		map_obtain(&maps->processes, &pid, sizeof(pid), sizeof(*process), NULL);

	map_touch(&maps->processes, process);

	struct process *oldest = map_first(&maps->processes);

	if (maps->processes.count > PROCESS_LIMIT && oldest != process) {
		empty(oldest);
		map_remove(&maps->processes, oldest);
	}
	return process;
}

static void insert(struct process *process, size_t index, struct range range)
{
	range.name = must_strdup(range.name);
	vector_push(&process->ranges, range);
	memmove(&process->ranges.items[index + 1], &process->ranges.items[index],
		(process->ranges.count - 1 - index) * sizeof(range));
	process->ranges.items[index] = range;
}

/* Makes an address the start of a range, if it lies inside one. Returns the first from there on. */
static size_t split_at(struct process *process, uint64_t address)
{
	size_t index = address ? vector_count_up_to(&process->ranges, address - 1) : 0;

	if (index && process->ranges.items[index - 1].end > address) {
		struct range upper = process->ranges.items[index - 1];

		upper.file_offset += address - upper.start;
		upper.start = process->ranges.items[index - 1].end = address;
		insert(process, index, upper);
	}
	return index;
}

static void add(struct process *process, const struct process_event *event)
{
	if (event->start >= event->end || process->ranges.count >= RANGE_LIMIT)
		return;

	size_t first = split_at(process, event->start), end = split_at(process, event->end);
	bool is_anonymous = !*event->path || !strcmp(event->path, "//anon");
	scoped_free char *name = must_asprintf("%.256s", is_anonymous ? "[anon]" : event->path);
	uint64_t identity[] = { event->device, event->inode };

	if (ends_with(name, " (deleted)"))
		name[strlen(name) - strlen(" (deleted)")] = '\0';
	for (size_t i = first; i < end; i++)
		free(process->ranges.items[i].name);
	if (end > first)
		memmove(&process->ranges.items[first], &process->ranges.items[end],
			(process->ranges.count - end) * sizeof(struct range));
	process->ranges.count -= end - first;
	insert(process, first,
	       (struct range){
		       .start = event->start,
		       .end = event->end,
		       .file_offset = event->file_offset,
		       .file = event->is_shared ? hash_bytes(identity, sizeof(identity), 0) | 1 : 0,
		       .name = name });
}

/* Its pid may be reused by a process outside the target. */
static void forget(struct data_maps *maps, uint32_t pid)
{
	struct process *process = map_find(&maps->processes, &pid, sizeof(pid));

	if (!process)
		return;
	empty(process);
	map_remove(&maps->processes, process);
}

void data_maps_apply(struct data_maps *maps, const struct process_event *event)
{
	if (event->kind == PROCESS_EXIT && maps->is_live)
		forget(maps, event->pid);
	if (event->kind == PROCESS_MAP && !maps->is_live)
		add(obtain(maps, event->pid), event);
	if ((event->kind != PROCESS_EXEC && event->kind != PROCESS_FORK) ||
	    (event->kind == PROCESS_FORK && event->pid == event->parent_pid))
		return;
	/* Only a sample brings a live process in, so none outside the target is ever watched. */
	if (maps->is_live) {
		forget(maps, event->pid);
		return;
	}

	struct process *process = obtain(maps, event->pid);
	const struct process *parent =
		map_find(&maps->processes, &event->parent_pid, sizeof(event->parent_pid));

	empty(process);
	if (event->kind != PROCESS_FORK || !parent)
		return;
	for (size_t i = 0; i < parent->ranges.count; i++)
		insert(process, i, parent->ranges.items[i]);
}

/* A process that has gone keeps the maps that it had. */
static void read_again(struct process *process, uint32_t tid)
{
	scoped_buffer struct buffer text = { 0 };

	if (live_process_read_file(&text, tid, "maps") && text.size)
		empty(process);
	process->read_ns = now_ns();
	for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));) {
		struct process_event event = { 0 };

		if (parse_mapping_line(line, &event))
			add(process, &event);
	}
}

static const struct range *range_at(const struct process *process, uint64_t address)
{
	size_t count = vector_count_up_to(&process->ranges, address);

	if (!count || address >= process->ranges.items[count - 1].end)
		return NULL;
	return &process->ranges.items[count - 1];
}

struct line_place data_maps_find(struct data_maps *maps, uint32_t pid, uint32_t tid,
				 uint64_t address)
{
	uint64_t line = address - address % LINE_BYTES;

	if (address >> 63)
		return (struct line_place){ .key.place = line,
					    .address = line,
					    .mapping = "[kernel]" };

	struct process *process = obtain(maps, pid);

	if (maps->is_live &&
	    now_ns() - process->read_ns > (range_at(process, line) ? STALE_NS : RETRY_NS))
		read_again(process, tid);

	const struct range *range = range_at(process, line);
	struct line_place place = { .key = { .place = line, .pid = pid },
				    .address = line,
				    .mapping = range ? range->name : NULL };
	bool is_new;

	if (!range || !range->file)
		return place;
	if (maps->bases.count == BASE_LIMIT)
		map_clear(&maps->bases);

	uint64_t *base =
		map_obtain(&maps->bases, &range->file, sizeof(range->file), sizeof(*base), &is_new);

	if (is_new)
		*base = range->start - range->file_offset;
	place.key = (struct line_key){ .file = range->file,
				       .place = line - range->start + range->file_offset };
	place.address = *base + place.key.place;
	return place;
}

void data_maps_list_users(const struct data_maps *maps, const struct line_key *key,
			  void (*found)(void *context, uint32_t pid, uint64_t address),
			  void *context)
{
	if (!key->file) {
		uint32_t pid = (uint32_t)key->pid;

		if (map_find(&maps->processes, &pid, sizeof(pid)))
			found(context, pid, key->place);
		return;
	}
	map_for_each(const struct process, process, &maps->processes) {
		vector_for_each(range, &process->ranges) {
			if (range->file != key->file ||
			    key->place - range->file_offset >= range->end - range->start)
				continue;
			found(context, *(const uint32_t *)map_key(process),
			      range->start + key->place - range->file_offset);
			break;
		}
	}
}

void data_maps_clear(struct data_maps *maps)
{
	map_for_each(struct process, process, &maps->processes)
		empty(process);
	map_clear(&maps->processes);
	map_clear(&maps->bases);
}
