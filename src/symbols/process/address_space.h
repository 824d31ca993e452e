/*
 * An address space: the executable mappings of one process between two execs, which is the life of
 * one mm_struct. Replaced mappings are kept for a while, so it can be asked about past times.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"
#include "symbols/files/objects.h"
#include "symbols/process/perf_map.h"

/*
 * Some programs copy their code onto huge pages, which belong to no file, and leave the rest of the
 * file mapped above it. That is called moved code here. When the mappings come from /proc, the move
 * was not seen. So anonymous code remembers the first file mapping above it, and that file's
 * segments tell whether the code lies where the file's own would.
 */
struct file_above {
	struct object *object; /* NULL if there is none */
	char *path;
	uint64_t start, file_offset;
	bool is_code;
};

struct mapping {
	uint64_t start, end;
	uint64_t file_offset;
	uint64_t mapped_ns;    /* 0 if it was read from /proc */
	struct object *object; /* NULL if there is no file, or it could not be opened */
	char *path;
	uint64_t inode;
	struct file_above file_above;
	bool is_program; /* of the file that was executed, which is never unloaded */
	bool is_anonymous;
	bool is_vdso;
};

struct address_space {
	uint64_t began_ns;
	uint64_t ended_ns; /* 0 while it lives */
	/*
	 * When the thread group leader exited. Other threads may outlive it, so this only lets the
	 * address space expire.
	 */
	uint64_t leader_exited_ns;
	uint64_t start_stack;		 /* mm->start_stack; 0 until it is known */
	VECTOR(struct mapping) mappings; /* oldest first */
	size_t pruned_count;		 /* of mappings, after the last pruning */
	/*
	 * A file that was mapped during a stall may be missing. Unless this is 0, /proc is read
	 * again once watchdog_recoveries() reaches it.
	 */
	uint64_t awaited_recoveries;
	struct perf_map *perf_map; /* NULL until it is needed */
	uint64_t perf_map_tried_ns;
	struct map jit_layouts;		    /* see jit_code.h */
	struct perf_map *inherited_maps[3]; /* of its nearest ancestors that have one */
};

/* Parses a line of /proc/PID/maps into the event, whose path then points into the line. */
bool parse_mapping_line(char *line, struct process_event *event);

struct address_space *address_space_create(uint64_t began_ns);
/* What fork() gives the child. */
struct address_space *address_space_copy(const struct address_space *parent, uint64_t began_ns);
/* Reads /proc and opens the files. NULL if the thread is gone. Call it under watchdog_run(). */
struct address_space *address_space_read(struct objects *objects, uint32_t tid);
void address_space_destroy(struct address_space *address_space);

/* Takes over the reference to the object. Returns false if there is no room. */
bool address_space_add(struct address_space *address_space, const struct process_event *event,
		       struct object *object);
/* The mapping that held the address at that time, or NULL. Accepts a NULL address space. */
const struct mapping *address_space_find(const struct address_space *address_space,
					 uint64_t address, uint64_t time_ns);
/*
 * The name of JIT-compiled code, as the perf maps had it by that time, or NULL. It lasts until the
 * next call.
 */
const char *address_space_jit_name(struct address_space *address_space, uint32_t pid, uint32_t tid,
				   uint64_t time_ns, uint64_t address, uint64_t *offset);
/* Forgets mappings that others had replaced by then. */
void address_space_prune(struct address_space *address_space, uint64_t watermark_ns);
