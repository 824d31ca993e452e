/* The events of one file or one set of mmap pages, and the ids by which records name them. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "perf/cycle_rate.h"
#include "perf/layout.h"
#include "perf/tracepoint.h"

#define EVENT_LIMIT 4096
#define EVENT_ID_LIMIT (1U << 20)

/*
 * The offsets of the fields of fixed size in the body of a sample. A field that the event does not
 * sample has an offset past the end of any record, and so reads as 0.
 */
struct sample_head {
	uint32_t id, ip, tid, time, address, cpu, period;
	uint32_t size;
};

/* One perf_event_attr, which perf calls an evsel. Each descriptor opened for it has an id. */
struct perf_event {
	struct perf_event_attr attributes;
	char *name; /* NULL until it is known */
	uint32_t index;
	struct sample_head head;
	VECTOR(uint64_t) ids;
	const struct tracepoint *tracepoint; /* NULL unless it is one, and its format is known */

	/* What the first pass over a file has found. */
	uint64_t samples;
	uint32_t first_raw_size;
	bool has_memory_samples;      /* whose source says that they are loads or stores */
	struct cycle_rate cycle_rate; /* if it is the hardware's, and so may count cycles */
};

/* All zeroes is an empty list. */
struct perf_events {
	VECTOR(struct perf_event *) list;
	struct map by_id;
	struct {
		uint64_t id;
		struct perf_event *event;
	} recent[256]; /* a direct-mapped cache of `by_id` */
	struct tracepoints formats;

	bool swapped;		  /* the records are in the other byte order */
	bool maps_have_build_ids; /* an event asked for them in its MMAP2 records */
};

/* The list owns the event. NULL past the limit. */
struct perf_event *perf_events_add(struct perf_events *events,
				   const struct perf_event_attr *attributes);
/* False past the limit. */
bool perf_events_add_id(struct perf_events *events, struct perf_event *event, uint64_t id);
/* Frees all but the first `count` events. */
void perf_events_keep_first(struct perf_events *events, size_t count);
void perf_events_free(struct perf_events *events);

/* The slow path of perf_events_by_id(). */
struct perf_event *perf_events_look_up(struct perf_events *events, uint64_t id);

/* NULL for an unknown id. */
static inline struct perf_event *perf_events_by_id(struct perf_events *events, uint64_t id)
{
	size_t slot = id % ARRAY_SIZE(events->recent);

	if (events->recent[slot].id != id || !events->recent[slot].event) {
		events->recent[slot].id = id;
		events->recent[slot].event = perf_events_look_up(events, id);
	}
	return events->recent[slot].event;
}

void perf_event_set_name(struct perf_event *event, const char *name);
/* Gives tracepoint events their formats, as far as those are known. */
void perf_events_find_formats(struct perf_events *events);
/* Appends its name, or else what its attributes say: "cycles", "tracepoint 219". */
void perf_event_describe(const struct perf_event *event, struct buffer *out);

static inline bool perf_event_is_software(const struct perf_event *event, uint64_t config)
{
	return event->attributes.type == PERF_TYPE_SOFTWARE && event->attributes.config == config;
}

static inline bool perf_event_is_hardware(const struct perf_event *event)
{
	return event->attributes.type != PERF_TYPE_SOFTWARE &&
	       event->attributes.type != PERF_TYPE_TRACEPOINT;
}
