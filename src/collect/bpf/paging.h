/* Finds the kernel's variables through which the programs read pages that NUMA balancing hides. */
#pragma once

#include "bpf/numa_pages.h"

/* All zeroes if balancing is off, or kallsyms does not give them. */
struct paging_symbols paging_symbols_find(void);
