/*
 * Go's code is native, but has tables of its own in place of DWARF, and runs on stacks of its own.
 *
 *   pclntab.h     decodes those tables
 *   go.c          unwinds by them, and crosses from a thread's stack to its goroutine's
 *   allgs.h       finds the list of goroutines
 *   goroutines.c  finds the goroutines that wait for locks, which block no thread
 *   suspects.h    infers which goroutine holds such a lock, with critical_sections.h
 */
#pragma once

#include "symbols/runtimes/go/pclntab.h"

struct go_file {
	struct runtime_file base;
	struct pclntab table;
	struct go_layout layout;
	uint32_t status_offset;	 /* of atomicstatus in a struct g */
	uint64_t bss, bss_bytes; /* 0 in a version whose goroutines are not known */
	uint32_t version;
};

struct go {
	struct runtime base;
	uint64_t all_goroutines; /* the address of runtime.allgs; 0 until it is found */
	uint32_t searches;	 /* for that */
	uint64_t looked_ns;
	/* By a goroutine's wait reason, whose numbers differ between versions: see goroutines.c. */
	int8_t reason_scores[256];
	struct map lock_calls; /* by function: see critical_sections.c */
	/* Of the search for holders. */
	struct map sightings; /* by goroutine */
	uint64_t holder_searches, next_other;
};

#define GOROUTINE_FRAMES 128

/* The stack of a goroutine that is not running. */
struct goroutine {
	uint64_t address;
	uint64_t lock; /* that it waits for; or 0 */
	bool is_whole, awaits_condition;
	bool has_tie; /* to a lock that is awaited, as suspects.h has it */
	uint32_t depth;
	uint64_t pcs[GOROUTINE_FRAMES]; /* return addresses in the file, innermost first */
	uint64_t sps[GOROUTINE_FRAMES];
	bool holds_lock[GOROUTINE_FRAMES];
};

static inline const struct go_file *go_file_of(const struct go *go)
{
	return (const struct go_file *)go->base.file;
}

/* Appends the frames at an address of the file. They borrow their names. False if it is not Go's.
 */
bool go_frames_at(const struct go_file *file, uint64_t address, frame_list *frames);
bool go_inspect(struct runtime *runtime);
