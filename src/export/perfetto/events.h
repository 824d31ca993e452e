/* A view's direct events as slices, and their wake-ups as arrows. */
#pragma once

#include "export/export.h"
#include "export/perfetto/writer.h"

/* What a trace has of one view. */
struct drawn_events {
	size_t count;
	uint64_t total_ns;
};

/* Comes first, for each view: a waker's record lacks the name of its process. */
void trace_name_threads(struct perfetto_writer *writer, const struct view_snapshot *shown);
struct drawn_events trace_write_events(struct perfetto_writer *writer,
				       const struct snapshot *snapshot,
				       const struct view_snapshot *shown,
				       const struct export_options *options);
