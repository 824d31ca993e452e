/* Names a byte of a variable by its member or element, from DWARF. All zeroes is ready for use. */
#pragma once

#include <elfutils/libdw.h>

#include "base/buffer.h"
#include "base/vector.h"

struct variable {
	uint64_t address;
	Dwarf_Die die;
};

struct variable_index {
	VECTOR(struct variable) variables; /* by address */
	bool is_built;
};

/*
 * Appends ".hits" or "[3].count" for an offset in the variable that starts at the address, and
 * leaves in the offset what lies within that. The first call reads all of the DWARF.
 */
void variables_name_part(struct variable_index *index, Dwarf *dwarf, uint64_t address,
			 uint64_t *offset, struct buffer *out);
void variables_free(struct variable_index *index);
