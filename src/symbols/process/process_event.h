/* A change to the address space of a traced process. */
#pragma once

#include <stdint.h>

#include "symbols/elf/elf_file.h"

enum process_event_kind {
	/* The process is older than the stream of events, so its mappings must come from /proc. */
	PROCESS_FOUND,
	PROCESS_FORK,
	PROCESS_EXEC,
	PROCESS_MAP, /* the resolver hears only of executable memory */
	PROCESS_EXIT,
	PROCESS_EVENTS_LOST, /* see lost_since_ns */
	/*
	 * A watermark, sent at the end of each tick: no stack older than its time will be
	 * submitted, so what only those could need is freed.
	 */
	PROCESS_WATERMARK,
};

struct process_event {
	enum process_event_kind kind;
	uint32_t pid;
	uint32_t tid;
	uint32_t parent_pid;
	uint64_t time_ns;
	uint64_t lost_since_ns; /* events between then and time_ns may be missing */

	/* Of PROCESS_MAP. */
	uint64_t start, end;
	uint64_t file_offset;
	uint64_t device; /* as makedev() gives it */
	uint64_t inode;	 /* 0 for anonymous memory */
	const char *path;
	/* A recording may give a file this instead of an inode, or neither. */
	struct build_id build_id;
	bool is_recorded; /* it comes from a recording */
	bool is_data;	  /* not executable */
	bool is_shared;
};

static inline bool maps_a_file(const struct process_event *event)
{
	/* Anonymous memory is "//anon". */
	return event->inode ||
	       (event->is_recorded && event->path[0] == '/' && event->path[1] != '/');
}
