/* Where snapshots go. A reader that stalls holds up neither collection nor Ctrl-C. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/sink.h"

struct output {
	FILE *stream;
	struct sink sink;	/* unless there is a target */
	char *target;		/* NULL unless each snapshot replaces this file */
	struct buffer snapshot; /* for that file */
	bool is_emptied;
	bool waits_for_reader; /* for a caller that has nothing else to do */
};

/*
 * `path` is NULL for standard output. A file keeps its old contents until the first write. These
 * set errno on failure. The struct must not move while it is open.
 */
bool output_open(struct output *output, const char *path, bool replaces);
/* If it replaces a regular file, a reader sees the old snapshot or the new, and never a part. */
bool output_end_snapshot(struct output *output);
/* Whether the reader has yet to take some of what was written. The event loop sends it. */
bool output_is_behind(const struct output *output);
/* False once a write has failed, which it may do in the event loop. */
bool output_is_sound(const struct output *output);
/* Waits for the reader, as sink_drain() does. */
bool output_drain(struct output *output);
bool output_close(struct output *output);
