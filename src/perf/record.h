/* Parses the perf records that describe processes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "symbols/process_event.h"

/*
 * For an event with sample_id_all, whose sample_type is PERF_SAMPLE_TIME alone. Returns false for a
 * malformed record, and for one that changes no address space. The path points into the record.
 */
bool perf_parse_process_event(const void *record, size_t size, struct process_event *event);
