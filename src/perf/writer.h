/* Writes a perf.data file. Until it is finished, its header says that it has no records. */
#pragma once

#include "base/error.h"
#include "perf/events.h"

/* All zeroes, with `fd` -1, is closed. */
struct perf_writer {
	int fd;
	const char *path;
	char *unpublished; /* the name that it has until it takes its own */
	const struct perf_events *events;
	struct buffer pending; /* records for the next flush */
	uint64_t records_offset, records_size;
	int write_errno; /* after which nothing more is written */
};

/* The events must all have their ids. Whatever is at the path stays as it is for now. */
bool perf_writer_open(struct perf_writer *writer, const char *path,
		      const struct perf_events *events, struct error *error);
/* Gives the file its name, and keeps the one that had it as PATH.old. */
bool perf_writer_publish(struct perf_writer *writer, struct error *error);
bool perf_writer_flush(struct perf_writer *writer, struct error *error);
/* Ends the file. `sections` is indexed by enum perf_feature, and empty ones are left out. */
bool perf_writer_finish(struct perf_writer *writer, const struct buffer *sections, size_t count,
			struct error *error);
/* Removes a file that was never published. */
void perf_writer_close(struct perf_writer *writer);

/* Starts a record, and returns its place for record_end(), which pads it and sets its size. */
size_t record_begin(struct buffer *out, uint32_t type, uint16_t misc);
void record_end(struct buffer *out, size_t start);
/* With a NUL, padded to a whole number of words. */
void record_put_text(struct buffer *out, const char *text);
/* A string as the sections have them, after its size. */
void section_put_text(struct buffer *out, const char *text);
void section_put_events(struct buffer *out, const struct perf_events *events);
