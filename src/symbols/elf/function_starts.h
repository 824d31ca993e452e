/*
 * Where functions begin, even in a stripped file. The linker lists every function that has call
 * frame information in a sorted table, in the section .eh_frame_hdr.
 */
#pragma once

#include <libelf.h>
#include <stdint.h>

/* All zeroes is an empty table. The bytes are libelf's. */
struct function_starts {
	const uint8_t *table;
	size_t count;
	uint64_t base; /* the table's addresses are relative to it */
};

struct function_starts function_starts_read(Elf *elf);
/* The last one at or before the address, or 0. */
uint64_t function_starts_find(const struct function_starts *starts, uint64_t address);
