/*
 * This directory speaks perf's two interfaces: perf_event_open() with its mmap pages, and the
 * perf.data format. It deals in records, and knows nothing of waits or views: collect/perf/ decodes
 * those.
 *
 *   Both      events.h lists the events and their ids, record.h parses a record, tracepoint.h
 *             finds the fields in its raw data, and merge.h merges records by time.
 *   Live      evlist.h opens events, which write to one ring.h on each CPU. tracefs.h gives their
 *             formats, sample_rate.h their highest rate, and refusal.h the remedy if they are
 *             denied. target_filter.h narrows an event that opens only for whole CPUs.
 *   Reading   This file opens a recording, and header.h reads its events and feature sections.
 *             scan.h makes a first pass over the records, so that order.h can give them by time.
 *   Writing   writer.h. It shares the constants in layout.h with the readers.
 *
 * A struct perf_file is a perf.data file, pipe or directory that is open for reading. Nothing in it
 * is trusted.
 */
#pragma once

#include "perf/order.h"
#include "symbols/kernel/recorded_kernel.h"

/*
 * Reports how far a long read has got. `report` may be NULL, and `total` is 0 if it is not known.
 */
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

	/* What the first pass has found. */
	uint64_t samples;
	uint64_t first_ns, first_sample_ns, last_ns; /* 0 if nothing has a time */
	uint64_t lost;				     /* in all */
	uint64_t lost_in_stream;		     /* the part that LOST records place in time */
	uint64_t malformed;
	/*
	 * A FINISHED_ROUND record ends one pass of the recorder over all rings. The records up to
	 * the latest time of one round have all been written by the end of the next.
	 */
	uint64_t round_ns;     /* `last_ns` at the last FINISHED_ROUND */
	uint64_t complete_ns;  /* and at the one before that */
	bool has_summed_times; /* see SUMMED_TIME */
	bool lacks_records;    /* at its end, and not only the sections that follow them */
	struct error damage;   /* empty unless the file is cut off or unfinished */
};

/* What the caller of perf_file_open() wants of the first pass. */
struct perf_file_reader {
	struct progress progress;
	bool will_name_kernel; /* so a long first pass may as well load kallsyms meanwhile */
	/*
	 * May be NULL. The first pass calls it for each sample of a dummy event. The kernel writes
	 * no such samples, and pxtop keeps its own records in them.
	 */
	void (*see_dummy_sample)(void *context, struct perf_file *file,
				 const struct perf_record *record);
	void *context;
};

/*
 * Reads the header and makes the first pass, or returns NULL. `path` is "-" for standard input.
 * Damage after the header is no failure: the records before it are kept.
 */
struct perf_file *perf_file_open(const char *path, const struct perf_file_reader *reader,
				 struct error *error);
void perf_file_close(struct perf_file *file);

/* Keeps the first damage that is found. The text continues "FILE ". */
void perf_file_damaged(struct perf_file *file, const char *format, ...) PRINTF_LIKE(2);
