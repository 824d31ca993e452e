/* The events of one file or one set of mmap pages. */
#include "perf/events.h"

#include <inttypes.h>

#define NAME_LIMIT 256

/* Returns the offset of the next field, and adds it to `size` if the sample has it. */
static uint32_t place(uint32_t *size, uint64_t is_present)
{
	if (!is_present)
		return PERF_RECORD_LIMIT;
	*size += sizeof(uint64_t);
	return *size - sizeof(uint64_t);
}

static struct sample_head lay_out(uint64_t type)
{
	struct sample_head head = { 0 };

	head.id = place(&head.size, type & PERF_SAMPLE_IDENTIFIER);
	head.ip = place(&head.size, type & PERF_SAMPLE_IP);
	head.tid = place(&head.size, type & PERF_SAMPLE_TID);
	head.time = place(&head.size, type & PERF_SAMPLE_TIME);
	head.address = place(&head.size, type & PERF_SAMPLE_ADDR);

	uint32_t later_id = place(&head.size, type & PERF_SAMPLE_ID);

	head.id = MIN(head.id, later_id);
	place(&head.size, type & PERF_SAMPLE_STREAM_ID);
	head.cpu = place(&head.size, type & PERF_SAMPLE_CPU);
	head.period = place(&head.size, type & PERF_SAMPLE_PERIOD);
	return head;
}

struct perf_event *perf_events_add(struct perf_events *events,
				   const struct perf_event_attr *attributes)
{
	if (events->list.count == EVENT_LIMIT)
		return NULL;

	struct perf_event *event = must_zalloc(sizeof(*event));

	event->attributes = *attributes;
	event->index = (uint32_t)events->list.count;
	event->head = lay_out(attributes->sample_type);
	events->maps_have_build_ids |= attributes->build_id;
	vector_push(&events->list, event);
	return event;
}

bool perf_events_add_id(struct perf_events *events, struct perf_event *event, uint64_t id)
{
	bool created;

	if (events->by_id.count == EVENT_ID_LIMIT)
		return false;

	struct perf_event **known =
		map_obtain(&events->by_id, &id, sizeof(id), sizeof(*known), &created);

	if (created) {
		*known = event;
		vector_push(&event->ids, id);
	}
	return true;
}

void perf_events_keep_first(struct perf_events *events, size_t count)
{
	while (events->list.count > count) {
		struct perf_event *event = events->list.items[--events->list.count];

		vector_for_each(id, &event->ids)
			map_remove(&events->by_id, map_find(&events->by_id, id, sizeof(*id)));
		vector_free(&event->ids);
		free(event->name);
		free(event);
	}
	memset(events->recent, 0, sizeof(events->recent));
}

void perf_events_free(struct perf_events *events)
{
	perf_events_keep_first(events, 0);
	vector_free(&events->list);
	map_clear(&events->by_id);
	tracepoints_free(&events->formats);
}

struct perf_event *perf_events_look_up(struct perf_events *events, uint64_t id)
{
	struct perf_event **known = map_find(&events->by_id, &id, sizeof(id));

	return known ? *known : NULL;
}

void perf_event_set_name(struct perf_event *event, const char *name)
{
	if (!*name)
		return;
	free(event->name);
	event->name = must_asprintf("%.*s", NAME_LIMIT, name);
}

void perf_events_find_formats(struct perf_events *events)
{
	vector_for_each(event, &events->list) {
		if ((*event)->attributes.type == PERF_TYPE_TRACEPOINT)
			(*event)->tracepoint =
				tracepoints_find(&events->formats, (*event)->attributes.config);
	}
}

void perf_event_describe(const struct perf_event *event, struct buffer *out)
{
	static const char *const hardware[] = {
		"cycles",   "instructions",  "cache-references", "cache-misses",
		"branches", "branch-misses", "bus-cycles",
	};
	static const char *const software[] = {
		"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
		"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
		"emulation-faults", "dummy",	    "bpf-output",
	};
	uint32_t type = event->attributes.type;
	uint64_t config = event->attributes.config;

	if (event->name)
		buffer_puts(out, event->name);
	else if (event->tracepoint)
		buffer_puts(out, event->tracepoint->name);
	else if (type == PERF_TYPE_HARDWARE && config < ARRAY_SIZE(hardware))
		buffer_puts(out, hardware[config]);
	else if (type == PERF_TYPE_SOFTWARE && config < ARRAY_SIZE(software))
		buffer_puts(out, software[config]);
	else if (type == PERF_TYPE_TRACEPOINT)
		buffer_printf(out, "tracepoint %" PRIu64, config);
	else
		buffer_printf(out, "type %" PRIu32 " config 0x%" PRIx64, type, config);
}
