/* The executable mappings of one program in one process, as they were at any time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"
#include "symbols/files/objects.h"
#include "symbols/process/perf_map.h"

/*
 * Programs copy their code onto huge pages, which belong to no file, and leave the rest of the file
 * mapped above it. This is the first such mapping above some anonymous code. The file's segments
 * tell whether that code lies where the file's own would.
 */
struct anchor {
	struct object *object; /* NULL if there is none */
	char *path;
	uint64_t start, file_offset;
	bool is_code;
};

struct mapping {
	uint64_t start, end;
	uint64_t file_offset;
	uint64_t mapped_ns;
	struct object *object; /* NULL if the file could not be had, or there is none */
	char *path;
	uint64_t inode;
	struct anchor anchor;
	bool is_program; /* of the file that was executed, which is never unloaded */
	bool is_anonymous;
	bool is_vdso;
};

struct space {
	uint64_t began_ns;
	uint64_t ended_ns;	 /* 0 while it lives */
	uint64_t leader_left_ns; /* other threads may outlive the first, so this only starts its
				    expiry */
	uint64_t start_stack;	 /* 0 until it is known */
	VECTOR(struct mapping) mappings; /* oldest first */
	size_t pruned_count;
	/* A file that was mapped during a stall may be missing, until that many have ended. */
	uint64_t awaited_recoveries;
	struct perf_map *perf_map; /* NULL until it is needed */
	uint64_t perf_map_tried_ns;
	struct map generated_layouts;	    /* see generated_code.h */
	struct perf_map *inherited_maps[3]; /* of its nearest ancestors that have one */
};

/* Reads a line of /proc/PID/maps into the fields of a mapping, whose path points into it. */
bool parse_mapping_line(char *line, struct process_event *event);

struct space *space_create(uint64_t began_ns);
/* What fork() gives the child. */
struct space *space_copy(const struct space *parent, uint64_t began_ns);
/* Reads /proc and opens the files. NULL if the thread is gone. Any thread may call this. */
struct space *space_read(struct objects *objects, uint32_t tid);
void space_destroy(struct space *space);

/* Takes over the reference to the object. Returns false if there is no room. */
bool space_add(struct space *space, const struct process_event *event, struct object *object);
/* The mapping that held the address at that time, or NULL. */
const struct mapping *space_find(const struct space *space, uint64_t address, uint64_t time_ns);
/* The name of generated code, as the perf maps had it by that time; or NULL. */
const char *space_generated_name(struct space *space, uint32_t pid, uint32_t tid, uint64_t time_ns,
				 uint64_t address, uint64_t *offset);
/* Forgets mappings that others had replaced by then. */
void space_prune(struct space *space, uint64_t horizon_ns);
