/* What a recording says about the whole of itself: first as notes, and last as perf's sections. */
#pragma once

#include "perf/evlist.h"
#include "recording/encoder.h"
#include "recording/recorder.h"
#include "symbols/kernel/recorded_kernel.h"

struct recording_facts {
	struct recorded_kernel kernel;

	const struct recorder_plan *plan;
	const struct cpu_list *cpus;
	bool has_only_worker_switches;
};

/* These outlive a recorder that is killed. */
void facts_write_notes(const struct recording_facts *facts, const struct perf_events *events,
		       struct notebook *notebook);
bool facts_finish_file(const struct recording_facts *facts, const struct evlist *evlist,
		       struct perf_writer *writer, struct error *error);
