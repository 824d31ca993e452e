/*
 * The loadable segments of an ELF file, which relate offsets in the file to the virtual addresses
 * that its tables use. The conversions return false if no segment fits.
 */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct segment {
	uint64_t file_offset, size, address;
	bool is_code;
};

typedef VECTOR(struct segment) segment_list;

/* Appends the PT_LOAD segments. The caller frees the vector. */
void segments_read(segment_list *segments, Elf *elf);
/* The executable segment that holds the address, or NULL. */
const struct segment *segments_find_code(const segment_list *segments, uint64_t address);

/* Converts an offset in the file to an address. */
bool segments_address(const segment_list *segments, uint64_t file_offset, uint64_t *address);
/* The same for the offset at which a mapping of code starts. */
bool segments_mapping_address(const segment_list *segments, uint64_t file_offset,
			      uint64_t *address);
/*
 * The address of what lies `distance` bytes below a mapping of the file at that offset. The mapping
 * is the rest of the code, or begins a later segment. False unless the address is in the code.
 */
bool segments_code_below(const segment_list *segments, uint64_t file_offset, bool is_code,
			 uint64_t distance, uint64_t *address);
