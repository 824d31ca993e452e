/*
 * A recording is an ordinary perf.data file, to which pxtop adds an event of its own. The samples
 * of that event hold records in the wire format of Protocol Buffers. format.proto specifies them,
 * and no code outside this directory knows them.
 *
 * To write, recorder.h copies the kernel's perf records. Beside those it puts a header (header.h),
 * the names of kernel addresses (embedded_symbols.h) and the views' histories (tick_log.h), all
 * through encoder.h. To read, this file opens a recording and gathers what is true of the whole of
 * it. Then replay.h plays it into aggregators, through tick_reader.h or a decoder of perf's events.
 * codec.h has what differs from view to view. store/ keeps the same records for months.
 */
#pragma once

#include "base/wall_clock.h"
#include "collect/perf/input.h"
#include "recording/finding_records.h"

struct tick_codec;

/* A view whose history the file holds, tick by tick. */
struct recorded_view {
	const struct tick_codec *codec;
	char name[32]; /* empty unless the codec is the named one */
	uint64_t threshold_ns;
	uint64_t lost; /* by its source, beside the file's own */
};

struct recording {
	struct perf_input input;
	uint64_t written_ns;	   /* by the wall clock */
	struct error format_error; /* empty unless some tracepoints cannot be read */
	bool borrows_formats;	   /* of the running kernel */

	const struct perf_event *own_event; /* NULL in perf's files, where the rest is zero too */
	uint64_t version;
	VECTOR(struct recorded_view) views;
	bool has_threshold; /* for the views that do not restore their own */
	uint64_t threshold_ns;
	VECTOR(uint64_t) tick_bounds; /* the first one's start, and each one's end */
	struct clock_anchor anchor;   /* all zeroes if it has none */
	struct buffer findings;	      /* their records */
	uint64_t whole_run; /* a hash of its command's arguments, or 0 unless that ran to its end */
};

/* Reads the file once through. `path` is "-" for standard input. */
struct recording *recording_open(const char *path, const struct progress *progress, bool will_play,
				 struct error *error);
void recording_close(struct recording *recording);

/* From its first record or tick to its last. Both ends are 0 if nothing has a time. */
struct window recording_extent(const struct recording *recording);
void recording_read_findings(const struct recording *recording, finding_taker *take, void *context);
/* NULL if the file has no ticks of it. */
const struct recorded_view *recording_find_view(const struct recording *recording,
						const struct tick_codec *codec, const char *name);
/* Whether a record of one of its codec's kinds is this view's. */
bool recorded_view_owns(const struct recorded_view *view, const struct wire_message *record);
/* Appends the names of its events, between commas, and then any damage. */
void recording_list_events(const struct recording *recording, struct buffer *out);
