/* The tracepoints of the offcpu view. */
#pragma once

#include "collect/perf/decoder.h"

#define SCHED_SWITCH "sched:sched_switch"
#define SCHED_WAKING "sched:sched_waking"

bool switch_events_open(struct evlist *evlist, const struct evlist_plan *plan, struct error *error);
/* Whether a recording has the switches of other tasks than kworkers. */
bool switch_events_suit(const struct perf_input *input);
