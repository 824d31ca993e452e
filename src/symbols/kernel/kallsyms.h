/*
 * A table of kernel symbols, sorted by address: parsed from the text of kallsyms, or built from the
 * symbols that a recording embeds.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/vector.h"

struct kallsym {
	uint64_t address;
	/* An offset into `names`. 0, the empty name, marks where no symbol is. */
	uint32_t name;
	uint32_t module; /* the same; 0 for the kernel itself */
};

struct address_range {
	uint64_t start, end;
};

static inline bool range_has(struct address_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

/* On x86-64 and arm64, the kernel has the upper half of the addresses. */
static inline bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

struct kallsyms {
	VECTOR(struct kallsym) symbols; /* by address; empty if the addresses are hidden */
	struct buffer names;
	struct address_range image; /* the kernel without its modules */
	struct address_range scheduler_text;
	struct address_range lock_text;
	uint64_t text_end, data_end; /* _etext and _edata */
	/* It has only some symbols, and a nameless entry marks where each ends. */
	bool has_ends;
};

/* Lines that make no sense are skipped. The text is overwritten. */
void kallsyms_parse(struct kallsyms *table, char *text);
/* Adds a symbol and its end to a table that began as all zeroes. That table is not sorted. */
void kallsyms_add(struct kallsyms *table, struct address_range range, const char *name,
		  const char *module);
/* Makes a sorted table that `has_ends` from one that kallsyms_add() built. */
void kallsyms_copy(struct kallsyms *table, const struct kallsyms *built);
void kallsyms_free(struct kallsyms *table);

/* The last symbol at or below the address, or NULL. */
const struct kallsym *kallsyms_below(const struct kallsyms *table, uint64_t address);
/* The first symbol of this name, or NULL. The search is linear. */
const struct kallsym *kallsyms_named(const struct kallsyms *table, const char *name);

static inline const char *kallsyms_text(const struct kallsyms *table, uint32_t offset)
{
	return table->names.bytes + offset;
}
