/* Turns a target into the tasks, cgroup or machine that perf events are opened on. */
#pragma once

#include "collect/perf/decoder.h"

struct trace_target {
	proc_task_list tasks;
	struct evlist_target evlist;
	struct evlist_plan plan; /* points into this struct */
};

/* Free it whatever this returns. */
bool trace_target_init(struct trace_target *traced, struct context *ctx, struct error *error);
void trace_target_free(struct trace_target *traced);

/*
 * Where events for each task and CPU would take many descriptors, has them opened once for each
 * CPU, behind a gate in BPF. Without BPF it changes nothing. Call it before any event is added.
 */
void trace_target_gate(struct trace_target *traced, struct context *ctx,
		       const struct evlist *evlist);
/* Tells a table which tasks are the target's, if the side-band records are of all tasks. */
void trace_target_introduce(const struct trace_target *traced, struct traced_tasks *tasks);

enum tracking {
	TRACK_TASKS, /* their names, forks and exits */
	TRACK_CODE,  /* and their executable mappings */
	TRACK_DATA,  /* and all others */
};

/* Adds the dummy event that writes these side-band records, which perf calls the tracking event. */
bool trace_target_track(const struct trace_target *traced, struct evlist *evlist,
			enum tracking tracking, struct error *error);
/* Warns if CPUs have come or gone. */
void trace_check_cpus(struct context *ctx, const struct evlist *evlist);
