/* An object's DWARF, wherever it is kept. All zeroes is none. */
#pragma once

#include "symbols/elf/source.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/files/debug_file.h"

struct debug_info {
	Elf *separate, *shared; /* files beside the object, if it needs them */
	Dwarf *dwarf, *shared_dwarf;
	Dwarf_CFI *debug_frame;
	struct source_index sources;
	section_contents expanded;
	uint64_t bytes;
};

/* Also adds the symbols of a separate debug file. The object must outlive the result. */
void debug_info_load(struct debug_info *info, Elf *object, struct debug_search *search,
		     struct symbol_table *symbols);
void debug_info_free(struct debug_info *info);
