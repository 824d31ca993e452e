/* An object's DWARF, wherever it is kept. All zeroes is none. */
#pragma once

#include "symbols/elf/source.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/files/debug_file.h"

struct debug_info {
	Elf *separate; /* the separate debug file, if one is used */
	Elf *shared;   /* the file that .gnu_debugaltlink names, which dwz makes */
	Dwarf *dwarf, *shared_dwarf;
	Dwarf_CFI *debug_frame;
	struct source_index sources;
	section_contents expanded; /* the sections that were decompressed here */
	uint64_t bytes;		   /* of all debug sections, once decompressed */
};

/*
 * Loads whatever can be found, and adds the symbols of a separate debug file to `symbols`. The
 * object must outlive the result.
 */
void debug_info_load(struct debug_info *info, Elf *object, struct debug_search *search,
		     struct symbol_table *symbols);
void debug_info_free(struct debug_info *info);
