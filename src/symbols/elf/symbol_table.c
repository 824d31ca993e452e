/* Collects symbols, and finds the one that covers an address. */
#include "symbols/elf/symbol_table.h"

#include <gelf.h>
#include <string.h>

#define NAMES_LIMIT ((size_t)256 << 20)

/* How many symbols may start between an address and the start of the one that covers it. */
#define LOOK_BACK 65536
#define NAME_LIMIT 4097 /* enough to tell that it is too long to demangle */

void symbol_table_add(struct symbol_table *table, uint64_t address, uint64_t size, const char *name,
		      uint32_t rank)
{
	if (!size || size > UINT32_MAX || !*name || table->names.size > NAMES_LIMIT)
		return;
	vector_push(&table->symbols, (struct symbol){ .address = address,
						      .size = (uint32_t)size,
						      .name = (uint32_t)table->names.size,
						      .rank = rank });
	buffer_append(&table->names, name, strnlen(name, NAME_LIMIT));
	buffer_repeat(&table->names, '\0', 1);
	table->largest_size = MAX(table->largest_size, size);
	table->sorted = false;
}

/*
 * Prefers the name that a programmer typed: "read", not "__libc_read" or "__GI___libc_read". A
 * global name wins, then the one with fewer leading underscores, and then the shorter.
 */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
	uint32_t underscores = (uint32_t)MIN(strspn(name, "_"), 3);
	uint32_t length = (uint32_t)strnlen(name, 255);
	uint32_t rank = (3 - underscores) << 8 | (255 - length);

	if (GELF_ST_BIND(symbol->st_info) != STB_LOCAL)
		rank |= 1U << 16;
	return rank;
}

static void add_section(struct symbol_table *table, Elf *elf, Elf_Scn *section,
			const GElf_Shdr *header)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);
		bool is_wanted = table->takes_variables ? type == STT_OBJECT
							: type == STT_FUNC || type == STT_GNU_IFUNC;

		if (!is_wanted || symbol.st_shndx == SHN_UNDEF)
			continue;

		const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);

		if (!name)
			continue;

		/* Without its version: "read@@GLIBC_2.2.5". */
		char bare[NAME_LIMIT + 1];
		size_t length = strnlen(name, NAME_LIMIT);

		memcpy(bare, name, length);
		bare[length] = '\0';
		*strchrnul(bare, '@') = '\0';
		symbol_table_add(table, symbol.st_value, symbol.st_size, bare,
				 rank_of(&symbol, bare));
	}
}

void symbol_table_add_elf(struct symbol_table *table, Elf *elf)
{
	bool has_symtab = false, has_dynsym = false;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
			continue;

		bool *seen = header.sh_type == SHT_SYMTAB ? &has_symtab : &has_dynsym;

		/* A valid file has at most one of each. */
		if (!*seen)
			add_section(table, elf, section, &header);
		*seen = true;
	}
}

/* A search goes backwards, so at one address the best comes last: the highest rank, added first. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return COMPARE(a->address, b->address);
	if (a->rank != b->rank)
		return COMPARE(a->rank, b->rank);
	return COMPARE(b->name, a->name);
}

static const char *find(struct symbol_table *table, uint64_t address, bool by_rank,
			uint64_t *offset)
{
	const struct symbol *best = NULL;

	if (!table->sorted)
		vector_sort(&table->symbols, compare_symbols);
	table->sorted = true;

	size_t low = vector_count_up_to(&table->symbols, address);

	for (size_t back = 1; back <= MIN(low, LOOK_BACK); back++) {
		const struct symbol *symbol = &table->symbols.items[low - back];

		if (address - symbol->address >= table->largest_size)
			break;
		if (address - symbol->address >= symbol->size ||
		    (best && best->rank >= symbol->rank))
			continue;
		best = symbol;
		if (!by_rank)
			break;
	}
	if (!best)
		return NULL;
	*offset = address - best->address;
	return table->names.bytes + best->name;
}

const char *symbol_table_find(struct symbol_table *table, uint64_t address, uint64_t *offset)
{
	return find(table, address, false, offset);
}

const char *symbol_table_find_highest(struct symbol_table *table, uint64_t address,
				      uint64_t *offset)
{
	return find(table, address, true, offset);
}

size_t symbol_table_bytes(const struct symbol_table *table)
{
	return table->symbols.count * sizeof(struct symbol) + table->names.size;
}

void symbol_table_free(struct symbol_table *table)
{
	vector_free(&table->symbols);
	buffer_free(&table->names);
}
