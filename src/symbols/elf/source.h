/* Source lines and inlined calls, from DWARF. */
#pragma once

#include <elfutils/libdw.h>
#include <stdint.h>

#include "base/vector.h"

/* A source line. The strings belong to the Dwarf, and may be NULL. */
struct source_location {
	/* Mangled. NULL for the function that is not inlined. */
	const char *inlined_function;
	const char *file;
	uint32_t line;
};

typedef VECTOR(struct source_location) source_locations;

struct unit_range {
	uint64_t start, end;
	Dwarf_Off unit;
};

/* The compilation units by address. clang leaves out .debug_aranges, on which libdw relies. */
struct source_index {
	Dwarf *dwarf;
	VECTOR(struct unit_range) ranges;
};

void source_index_init(struct source_index *index, Dwarf *dwarf);
void source_index_free(struct source_index *index);

/*
 * Appends a location for each inlined call, innermost first, and then always one for the function
 * that they were inlined into.
 */
void source_find(const struct source_index *index, uint64_t address, source_locations *locations);
