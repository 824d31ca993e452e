/* What a recording says of itself as a whole: first in records, and last in perf's sections. */
#pragma once

#include "perf/evlist.h"
#include "recording/encoder.h"
#include "recording/recorder.h"
#include "symbols/kernel/recorded_kernel.h"

struct recording_header {
	struct recorded_kernel kernel;

	const struct recorder_plan *plan;
	const struct cpu_list *cpus;
	bool has_only_worker_switches;
};

/* These outlive a recorder that is killed. */
void header_write_records(const struct recording_header *header, const struct perf_events *events,
			  struct encoder *encoder);
bool header_finish_file(const struct recording_header *header, const struct evlist *evlist,
			struct perf_writer *writer, struct error *error);
