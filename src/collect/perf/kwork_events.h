/* The tracepoints of the kwork view. */
#pragma once

#include "bpf/kwork.h"
#include "collect/perf/decoder.h"

/* In the options' kwork_classes: every switch between tasks, and not only those of workers. */
#define KWORK_ALL_SWITCHES (UINT64_C(1) << KWORK_CLASSES)
#define KWORK_ALL_CLASSES (KWORK_ALL_SWITCHES - 1)

bool kwork_events_open(struct evlist *evlist, const struct evlist_plan *plan, struct error *error);
/* Whether a recording has both ends of any class. */
bool kwork_events_suit(const struct perf_input *input);
/*
 * If the sample is a switch to or from a worker, this erases the other task's name in the sample's
 * own bytes. No view needs that name.
 */
void worker_switch_erase_names(const struct perf_record *sample);
