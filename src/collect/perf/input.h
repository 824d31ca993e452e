/* What decoders may know of the file that their records come from. */
#pragma once

#include "base/cpus.h"
#include "perf/file.h"

struct perf_input {
	struct perf_file *file;
	bool is_native;			      /* its registers are this machine's */
	const struct perf_event *offcpu_time; /* NULL if there is none */
	/* Of perf record --off-cpu. They come last, and need the tasks that have long exited. */
	bool has_sums;
	bool has_only_worker_switches;
	struct cpu_list cpus; /* that were asked for; empty for all */
};

/* Whether the event was opened on fewer CPUs than there were, so that waits can end unseen. */
static inline bool input_misses_cpus(const struct perf_input *input, const struct perf_event *event)
{
	return input && event && event->ids.count && event->ids.count < input->file->online_cpus &&
	       (event->attributes.inherit || !input->file->follows_tasks);
}
