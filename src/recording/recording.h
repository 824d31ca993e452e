/* A perf.data file, with what pxtop's notes in it say about the whole. */
#pragma once

#include "base/cpus.h"
#include "perf/file.h"

struct recording {
	struct perf_file *file;
	uint64_t written_ns;	  /* by the wall clock */
	bool is_native;		  /* its registers are this machine's */
	struct error unformatted; /* empty unless some tracepoints cannot be read */
	bool borrows_formats;	  /* of the running kernel */

	const struct perf_event *offcpu_time; /* NULL if there is none, like the next */
	const struct perf_event *notes;
	bool has_sums; /* which come last, and need the tasks that have long exited */

	uint64_t version;					      /* of the notes */
	uint64_t offcpu_ticks_lost, lock_ticks_lost, line_ticks_lost; /* beside the file's own */
	bool has_offcpu_ticks, has_lock_ticks, has_line_ticks;
	bool has_only_worker_switches;
	uint64_t offcpu_threshold_ns, lock_threshold_ns;
	bool has_threshold; /* for the other views */
	uint64_t threshold_ns;
	struct cpu_list cpus;	      /* that were asked for; empty for all */
	VECTOR(uint64_t) tick_bounds; /* the first one's start, and each one's end */
};

struct recording *recording_open(const char *path, const struct progress *progress, bool will_play,
				 struct error *error);
void recording_close(struct recording *recording);

/* Whether the event was opened on fewer CPUs than there were, so that waits can end unseen. */
bool recording_misses_cpus(const struct recording *recording, const struct perf_event *event);
/* Appends the names of its events, between commas, and then any damage. */
void recording_list_events(const struct recording *recording, struct buffer *out);
