/* Finds on this machine a file that a process in a recording had mapped. */
#pragma once

#include "symbols/files/debug_file.h"
#include "symbols/process/process_event.h"

/*
 * Looks under --symfs, at the recorded path, and in perf's build id cache. Returns an O_PATH
 * descriptor of a regular file and gives its status, or returns -1. Call it under watchdog_run().
 */
int recorded_file_open(const struct process_event *mapping, const struct debug_sources *sources,
		       struct stat *status);
/* Where perf's cache in ~/.debug would keep this entry, or NULL. The caller frees it. */
char *perf_cache_path(const struct build_id *id, const char *entry);
