/* What the programs need in order to read a page that NUMA balancing has unmapped. */
#pragma once

#include <stdint.h>

/* The addresses of x86-64's variables of these names. All are 0 unless NUMA balancing is on. */
struct paging_symbols {
	uint64_t page_offset_base;
	uint64_t pgdir_shift;
	uint64_t physical_mask; /* only kernels that can encrypt memory have it */
};
