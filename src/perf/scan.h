/* The first pass over a recording's records, which counts them and finds where each time is. */
#pragma once

#include "perf/header.h"

struct scan_input {
	int fd;
	bool is_stream; /* it is read from where it stands, to its end */
	struct section records;
	uint64_t bytes_before, bytes_in_all; /* for the progress of several inputs */
};

/* Damage is no failure: it ends the pass, and goes to perf_file_damaged(). */
bool perf_scan(struct perf_file *file, const struct scan_input *input,
	       const struct perf_file_reader *reader, struct error *error);
