/*
 * Writes Perfetto's native format: a protobuf stream of packets, each of which describes a track or
 * is an event on one. It uses only TrackEvent, the stable part of that format.
 *
 * Events may come in any order, since Perfetto sorts them. Those of one time keep their order. All
 * texts may be untrusted, and are made valid UTF-8.
 */
#pragma once

#include <stdio.h>

#include "base/map.h"
#include "base/text.h"

typedef uint64_t track_id; /* 0 is none */

enum event_type {
	EVENT_SLICE_BEGIN = 1,
	EVENT_SLICE_END = 2,
	EVENT_INSTANT = 3,
	EVENT_COUNTER = 4,
};

enum string_table {
	STRINGS_OF_CATEGORIES,
	STRINGS_OF_EVENT_NAMES,
	STRINGS_OF_ARGUMENT_NAMES,
	STRINGS_OF_ARGUMENT_VALUES,
	STRING_TABLES,
};

/* All zeroes, with a stream, has written nothing yet. */
struct perfetto_writer {
	FILE *out;
	struct map tracks;		   /* from what tells one from another to its id */
	struct map lanes;		   /* from a track_id to its lane_list */
	struct map strings[STRING_TABLES]; /* from a text to its number */
	struct buffer new_strings, event;  /* of the next event */
	uint64_t flows;
	bool has_begun;
};

void perfetto_writer_free(struct perfetto_writer *writer);

/* Each describes the track when it is first asked for. Only the first names count. */
track_id perfetto_thread_track(struct perfetto_writer *writer, uint32_t pid, const char *process,
			       uint32_t tid, const char *thread);
track_id perfetto_named_track(struct perfetto_writer *writer, track_id parent, const char *name);
track_id perfetto_counter_track(struct perfetto_writer *writer, track_id parent, const char *name);
/*
 * The slices of a track must not overlap. This gives the track itself if it is free from that start
 * on, or else a further one with this name, which Perfetto draws beside it.
 */
track_id perfetto_take_lane(struct perfetto_writer *writer, track_id track, track_id parent,
			    const char *name, uint64_t start_ns, uint64_t end_ns);

/* These add to the next event. */
void perfetto_set_name(struct perfetto_writer *writer, const char *category, const char *name);
void perfetto_add_text(struct perfetto_writer *writer, const char *name, const char *text);
/* Adds nothing if there are none. */
void perfetto_add_lines(struct perfetto_writer *writer, const char *name, const word_list *lines);
void perfetto_add_number(struct perfetto_writer *writer, const char *name, uint64_t number);
void perfetto_set_counter(struct perfetto_writer *writer, double value);
/* An arrow leads from the event that starts a flow to the next one that ends a flow. */
void perfetto_start_flow(struct perfetto_writer *writer);
void perfetto_end_flow(struct perfetto_writer *writer);

void perfetto_write_event(struct perfetto_writer *writer, enum event_type type, track_id track,
			  uint64_t time_ns);
