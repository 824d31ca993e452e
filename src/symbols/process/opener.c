/* Opens what process events name, in batches under the watchdog. */
#include "symbols/process/opener.h"

#include <stdatomic.h>
#include <string.h>

#include "base/text.h"
#include "base/watchdog.h"

/* A copy of a request, with its result. An abandoned worker may outlast the event itself. */
struct item {
	struct process_event event;
	bool wants_perf_map;
	struct process_files files;
};

struct work {
	struct objects *objects;
	atomic_int references; /* the worker's and the opener's */
	atomic_bool is_abandoned;
	atomic_size_t done; /* how many items have their results */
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
		item->files.from_proc = address_space_read(objects, event->tid);
		watchdog_leave();
	}
}

static void open_items(void *context)
{
	struct work *work = context;

	for (; work->done < work->count && !work->is_abandoned; work->done++)
		open_item(work->objects, &work->items[work->done]);
}

static struct work *create_work(struct objects *objects, const struct open_request *requests,
				size_t count)
{
	struct work *work = must_zalloc(sizeof(*work) + count * sizeof(struct item));

	work->objects = objects;
	work->references = 2;
	work->count = count;
	for (size_t i = 0; i < count; i++) {
		struct item *item = &work->items[i];

		item->event = *requests[i].event;
		item->event.path = must_strdup(item->event.path ? item->event.path : "");
		item->wants_perf_map = requests[i].wants_perf_map;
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
		address_space_destroy(item->files.from_proc);
		free((char *)item->event.path);
	}
	free(work);
}

/* After a stall, a new worker starts at the same event, and is refused whatever stalled. */
void opener_flush(struct opener *opener)
{
	for (size_t next = 0; next < opener->waiting_count;) {
		struct work *work = create_work(opener->objects, opener->waiting + next,
						opener->waiting_count - next);

		/* A worker that is abandoned drops its own reference, if it ever ends. */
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

/* JIT-compiled code is in anonymous memory or a memfd, but not in [vdso] and its like. */
static bool may_be_jit_code(const struct process_event *event)
{
	if (event->is_recorded || event->path[0] == '[')
		return false;
	return !event->inode || starts_with(event->path, "/memfd:");
}

/* A JIT compiler maps code all the time, and once a tick is enough to look for its perf map. */
static bool is_first_jit_mapping(struct opener *opener, const struct process_event *event)
{
	bool is_new;

	if (!may_be_jit_code(event))
		return false;
	map_obtain(&opener->jit_pids, &event->pid, sizeof(event->pid), 0, &is_new);
	return is_new;
}

void opener_add(struct opener *opener, const struct process_event *event,
		struct process_files *files)
{
	struct open_request request = { .event = event, .files = files };

	if (event->kind == PROCESS_WATERMARK)
		map_clear(&opener->jit_pids);
	if (event->kind == PROCESS_EXEC || event->kind == PROCESS_FORK) {
		void *known = map_find(&opener->jit_pids, &event->pid, sizeof(event->pid));

		if (known)
			map_remove(&opener->jit_pids, known);
	}
	if (event->kind == PROCESS_MAP) {
		request.wants_perf_map = is_first_jit_mapping(opener, event);
		if (!request.wants_perf_map && !maps_a_file(event))
			return;
	} else if (event->kind != PROCESS_FOUND) {
		return;
	}
	opener->waiting[opener->waiting_count++] = request;
	if (opener->waiting_count == OPENER_BATCH)
		opener_flush(opener);
}

void opener_clear(struct opener *opener)
{
	map_clear(&opener->jit_pids);
}
