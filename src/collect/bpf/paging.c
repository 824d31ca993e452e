/* Finds the kernel's variables that describe its page tables. */
#include "collect/bpf/paging.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"

/* "ffffffff96c16800 D page_offset_base". `ending` is the name, between a space and a newline. */
static uint64_t address_of(const struct buffer *kallsyms, const char *ending)
{
	const char *found = strstr(buffer_text(kallsyms), ending);

	if (!found)
		return 0;

	const char *before = memrchr(kallsyms->bytes, '\n', (size_t)(found - kallsyms->bytes));

	return strtoull(before ? before + 1 : kallsyms->bytes, NULL, 16);
}

struct paging_symbols paging_symbols_find(void)
{
	scoped_buffer struct buffer mode = { 0 };
	scoped_buffer struct buffer kallsyms = { 0 };

	/* kallsyms is slow to read, so machines with one node are spared it. */
	if (!read_file(&mode, "/proc/sys/kernel/numa_balancing") ||
	    !strtoul(buffer_text(&mode), NULL, 10) || !read_file(&kallsyms, "/proc/kallsyms"))
		return (struct paging_symbols){ 0 };
	return (struct paging_symbols){
		.page_offset_base = address_of(&kallsyms, " page_offset_base\n"),
		.pgdir_shift = address_of(&kallsyms, " pgdir_shift\n"),
		.physical_mask = address_of(&kallsyms, " physical_mask\n"),
	};
}
