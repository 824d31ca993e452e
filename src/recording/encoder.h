/*
 * Gathers records, and writes them as samples of pxtop's own event. One that has no event only
 * gathers them, for a store to take.
 */
#pragma once

#include "base/wire.h"
#include "perf/writer.h"
#include "recording/format.h"

struct encoder {
	struct buffer *out;
	const struct perf_event *event;
	uint64_t time_ns;      /* of the records that are gathered */
	struct buffer records; /* for the next sample */
	struct buffer record;  /* the fields of the next record, which the caller puts there */
	uint64_t samples;
};

/* Adds the fields in `record` as one record, and empties it. */
void encoder_add_record(struct encoder *encoder, enum pxtop_record_kind kind);
/* Writes what has been gathered, and sets the time of what follows. Those of the whole file have 0.
 */
void encoder_flush(struct encoder *encoder, uint64_t time_ns);
void encoder_free(struct encoder *encoder);
