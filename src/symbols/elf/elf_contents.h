/* Reads variables from an ELF file by name and by address, while the file is being loaded. */
#pragma once

#include "symbols/elf/segments.h"

/* It borrows all three. */
struct elf_contents {
	Elf *elf;
	int fd;
	const segment_list *segments;
};

struct elf_symbol {
	uint64_t address, size; /* both 0 if there is none */
};

/* Returns false to end the visit. */
typedef bool elf_symbol_visitor(void *context, const char *name, struct elf_symbol symbol);

/* Visits what the file defines: its exports, and then if wanted, or if it has none, the rest. */
void elf_visit_symbols(const struct elf_contents *file, bool wants_all, elf_symbol_visitor *visit,
		       void *context);
struct elf_symbol elf_find_export(const struct elf_contents *file, const char *name);

/* Returns false, with zeroes, unless the file has all of those bytes. */
bool elf_read(const struct elf_contents *file, uint64_t address, void *bytes, size_t size);
/* How many bytes of its segment the file has from the address on. */
uint64_t elf_bytes_from(const struct elf_contents *file, uint64_t address);
/* Fills in the pointers that the dynamic linker would, among words that were read at an address. */
void elf_relocate(const struct elf_contents *file, uint64_t address, uint64_t *words, size_t count);
