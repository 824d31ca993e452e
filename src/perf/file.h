/* A perf.data file, pipe or directory, opened for reading. Nothing in it is trusted. */
#pragma once

#include "perf/order.h"
#include "symbols/kernel/recorded_kernel.h"

/* Whoever waits for a long read. `report` may be NULL, and `total` is 0 if it is not known. */
struct progress {
	void (*report)(void *context, const char *stage, uint64_t done, uint64_t total);
	void *context;
};

struct perf_file {
	char *path;
	struct perf_events events;
	struct order order;
	VECTOR(int) fds;

	/* What the header says. Each string may be NULL. */
	char *hostname, *architecture, *recorder, *command_line;
	uint32_t possible_cpus, online_cpus;
	struct recorded_kernel kernel;
	struct map build_ids; /* from a path to a struct build_id */
	bool follows_tasks;   /* and not whole CPUs */
	bool is_pipe, is_directory, is_compressed;

	/* What the records come to. */
	uint64_t samples;
	uint64_t first_ns, first_sample_ns, last_ns; /* 0 if nothing has a time */
	uint64_t lost;				     /* in all */
	uint64_t lost_in_stream;		     /* the part that LOST records place in time */
	uint64_t malformed;
	uint64_t round_ns,
		complete_ns; /* the latest time at the last mark of a round, and the one before */
	bool has_summed_times;
	bool lacks_records;  /* at its end, and not only the sections that follow them */
	struct error damage; /* empty unless the file is cut off or unfinished */
};

struct perf_file_reader {
	struct progress progress;
	bool will_name_kernel; /* so a long first pass may as well load kallsyms meanwhile */
	/* Sees each sample of a dummy event, during the first pass. */
	void (*see_note)(void *context, struct perf_file *file, const struct perf_record *record);
	void *context;
};

/*
 * Reads the header and makes the first pass. `path` is "-" for standard input. Damage after the
 * header is no failure: the records before it are kept.
 */
struct perf_file *perf_file_open(const char *path, const struct perf_file_reader *reader,
				 struct error *error);
void perf_file_close(struct perf_file *file);

/* Keeps the first damage that is found. The text continues "FILE ". */
void perf_file_damaged(struct perf_file *file, const char *format, ...) PRINTF_LIKE(2);
