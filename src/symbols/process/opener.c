/* Opens what process events name. */
#include "symbols/process/opener.h"

#include <stdatomic.h>
#include <string.h>

#include "base/text.h"
#include "base/watchdog.h"

/* A worker has copies, since it may outlast the events. */
struct item {
	struct process_event event;
	bool wants_perf_map;
	struct process_files files;
};

struct work {
	struct objects *objects;
	atomic_int references; /* the worker's and the opener's */
	atomic_bool is_abandoned;
	atomic_size_t done;
	size_t count;
	struct item items[];
};

static void open_item(struct objects *objects, struct item *item)
{
	const struct process_event *event = &item->event;

	if (event->kind == PROCESS_MAP) {
		item->files.object = objects_open(objects, event);
		if (item->wants_perf_map)
			item->files.perf_map = perf_map_create(event->pid, event->tid);
	} else if (watchdog_enter_process(event->pid)) {
		item->files.present = space_read(objects, event->tid);
		watchdog_leave();
	}
}

static void open_items(void *context)
{
	struct work *work = context;

	for (; work->done < work->count && !work->is_abandoned; work->done++)
		open_item(work->objects, &work->items[work->done]);
}

static struct work *create_work(struct objects *objects, const struct opening *openings,
				size_t count)
{
	struct work *work = must_zalloc(sizeof(*work) + count * sizeof(struct item));

	work->objects = objects;
	work->references = 2;
	work->count = count;
	for (size_t i = 0; i < count; i++) {
		struct item *item = &work->items[i];

		item->event = *openings[i].event;
		item->event.path = must_strdup(item->event.path ? item->event.path : "");
		item->wants_perf_map = openings[i].wants_perf_map;
	}
	return work;
}

static void release_work(void *context)
{
	struct work *work = context;

	if (--work->references)
		return;
	for (size_t i = 0; i < work->count; i++) {
		struct item *item = &work->items[i];

		object_release(item->files.object);
		perf_map_release(item->files.perf_map);
		space_destroy(item->files.present);
		free((char *)item->event.path);
	}
	free(work);
}

/* After a stall, another worker starts at the same event, and is refused what has stalled. */
void opener_flush(struct opener *opener)
{
	for (size_t next = 0; next < opener->waiting_count;) {
		struct work *work = create_work(opener->objects, opener->waiting + next,
						opener->waiting_count - next);

		if (watchdog_run(open_items, release_work, work) == WORK_ABANDONED)
			work->is_abandoned = true;
		else
			work->references--;
		for (size_t i = 0, done = work->done; i < done; i++) {
			*opener->waiting[next++].files = work->items[i].files;
			work->items[i].files = (struct process_files){ 0 };
		}
		release_work(work);
	}
	opener->waiting_count = 0;
}

/* A JIT compiler maps code all the time, and once a tick is enough to look for its perf map. */
static bool starts_generating(struct opener *opener, const struct process_event *event)
{
	bool is_new;

	if (event->is_recorded || (event->inode && !starts_with(event->path, "/memfd:")) ||
	    event->path[0] == '[')
		return false;
	map_obtain(&opener->generators, &event->pid, sizeof(event->pid), 0, &is_new);
	return is_new;
}

void opener_add(struct opener *opener, const struct process_event *event,
		struct process_files *files)
{
	struct opening opening = { .event = event, .files = files };

	if (event->kind == PROCESS_HORIZON)
		map_clear(&opener->generators);
	if (event->kind == PROCESS_EXEC || event->kind == PROCESS_FORK) {
		void *known = map_find(&opener->generators, &event->pid, sizeof(event->pid));

		if (known)
			map_remove(&opener->generators, known);
	}
	if (event->kind == PROCESS_MAP) {
		opening.wants_perf_map = starts_generating(opener, event);
		if (!opening.wants_perf_map && !maps_a_file(event))
			return;
	} else if (event->kind != PROCESS_FOUND) {
		return;
	}
	opener->waiting[opener->waiting_count++] = opening;
	if (opener->waiting_count == OPENER_BATCH)
		opener_flush(opener);
}

void opener_clear(struct opener *opener)
{
	map_clear(&opener->generators);
}
