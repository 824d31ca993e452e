/* Reads what describes a recording: its events, and the sections that perf calls features. */
#pragma once

#include "perf/file.h"

#define SECTION_LIMIT ((uint64_t)64 << 20)

struct section {
	uint64_t offset, size;
};

/* Reads the header of a file that is no pipe, and finds its records. They may end early. */
bool perf_read_header(struct perf_file *file, int fd, uint64_t file_size, struct section *records,
		      struct error *error);
/* Reads one of perf's own records that describe the recording, and ignores any other. */
bool perf_read_header_record(struct perf_file *file, struct record_header header,
			     struct cursor body, struct error *error);
/* Reads a feature section, and ignores one of no use here. Damage goes to perf_file_damaged(). */
void perf_read_feature(struct perf_file *file, uint64_t feature, struct cursor section);
