/* One parsed copy of kallsyms. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/vector.h"

struct kallsym {
	uint64_t address;
	uint32_t name;	 /* offsets into `names`; padding has the empty name */
	uint32_t module; /* the empty name for the kernel itself */
};

struct address_range {
	uint64_t start, end;
};

static inline bool range_has(struct address_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

struct kallsyms {
	VECTOR(struct kallsym) symbols; /* by address; empty if the addresses are hidden */
	struct buffer names;
	struct address_range image; /* the kernel without its modules */
	struct address_range scheduler_text;
	struct address_range lock_text;
	uint64_t text_end, data_end;
	bool has_ends; /* it has only some symbols, and padding marks where each of them ends */
};

/* Lines that make no sense are skipped. The text is overwritten. */
void kallsyms_parse(struct kallsyms *table, char *text);
/* Builds a table that has ends, which starts as all zeroes and must be copied before use. */
void kallsyms_add(struct kallsyms *table, struct address_range range, const char *name,
		  const char *module);
void kallsyms_copy(struct kallsyms *table, const struct kallsyms *built);
void kallsyms_free(struct kallsyms *table);

/* The last symbol at or below the address, or NULL. */
const struct kallsym *kallsyms_below(const struct kallsyms *table, uint64_t address);
const struct kallsym *kallsyms_named(const struct kallsyms *table, const char *name);

static inline const char *kallsyms_text(const struct kallsyms *table, uint32_t offset)
{
	return table->names.bytes + offset;
}
