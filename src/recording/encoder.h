/* Gathers notes, and writes them as samples of pxtop's own event. */
#pragma once

#include "base/wire.h"
#include "perf/writer.h"
#include "recording/format.h"

struct notebook {
	struct buffer *out;
	const struct perf_event *event;
	uint64_t time_ns;    /* of the notes that are gathered */
	struct buffer notes; /* for the next sample */
	struct buffer note;  /* the fields of the next note, which the caller puts there */
	uint64_t samples;
};

/* Adds the fields in `note` as one note, and empties it. */
void notebook_add(struct notebook *notebook, enum note_kind kind);
/* Writes what has been gathered, and sets the time of what follows. Facts of the whole have 0. */
void notebook_turn(struct notebook *notebook, uint64_t time_ns);
void notebook_free(struct notebook *notebook);
