/* The functions, or the variables, of one object, by address. */
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/vector.h"

struct symbol {
	uint64_t address;
	uint32_t size;
	uint32_t name; /* an offset into `names` */
	uint32_t rank; /* of several at one address, the highest gives the name */
};

/* All zeroes is an empty table. */
struct symbol_table {
	VECTOR(struct symbol) symbols;
	struct buffer names;
	uint64_t largest_size;
	bool sorted;
	/* If set, symbol_table_add_elf() adds variables instead of functions. */
	bool takes_variables;
};

/* Copies the name. Ignores a symbol with no size or no name, and all once the table is full. */
void symbol_table_add(struct symbol_table *table, uint64_t address, uint64_t size, const char *name,
		      uint32_t rank);
/* Adds .symtab and .dynsym, of a file that elf_file.h has accepted. */
void symbol_table_add_elf(struct symbol_table *table, Elf *elf);
/* The name of the symbol that covers the address, or NULL. It lasts until the next addition. */
const char *symbol_table_find(struct symbol_table *table, uint64_t address, uint64_t *offset);
/* The same, but where symbols overlap the highest rank wins, and not the nearest start. */
const char *symbol_table_find_highest(struct symbol_table *table, uint64_t address,
				      uint64_t *offset);
size_t symbol_table_bytes(const struct symbol_table *table);
void symbol_table_free(struct symbol_table *table);
