/* Reads the symbols, bytes and relocations of an ELF file. */
#include "symbols/elf/elf_contents.h"

#include <string.h>

#include "base/file.h"
#include "symbols/elf/elf_file.h"

/* Returns whether there may be more to find in another table. */
static bool visit_table(Elf *elf, uint32_t type, elf_symbol_visitor *visit, void *context,
			bool *has_table)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Sym symbol;

	while ((section = elf_nextscn(elf, section)) &&
	       (!gelf_getshdr(section, &header) || header.sh_type != type))
		continue;

	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	*has_table = data;
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = symbol.st_shndx == SHN_UNDEF
					   ? NULL
					   : elf_strptr(elf, header.sh_link, symbol.st_name);

		if (name &&
		    !visit(context, name, (struct elf_symbol){ symbol.st_value, symbol.st_size }))
			return false;
	}
	return true;
}

void elf_visit_symbols(const struct elf_contents *file, bool wants_all, elf_symbol_visitor *visit,
		       void *context)
{
	bool has_table;

	if (visit_table(file->elf, SHT_DYNSYM, visit, context, &has_table) &&
	    (wants_all || !has_table))
		visit_table(file->elf, SHT_SYMTAB, visit, context, &has_table);
}

struct search {
	const char *name;
	struct elf_symbol found;
};

static bool compare_name(void *context, const char *name, struct elf_symbol symbol)
{
	struct search *search = context;

	if (strcmp(name, search->name) != 0)
		return true;
	search->found = symbol;
	return false;
}

struct elf_symbol elf_find_export(const struct elf_contents *file, const char *name)
{
	struct search search = { .name = name };

	elf_visit_symbols(file, false, compare_name, &search);
	return search.found;
}

static const struct segment *segment_at(const struct elf_contents *file, uint64_t address)
{
	vector_for_each(segment, file->segments) {
		if (address - segment->address < segment->size)
			return segment;
	}
	return NULL;
}

uint64_t elf_bytes_from(const struct elf_contents *file, uint64_t address)
{
	const struct segment *segment = segment_at(file, address);

	return segment ? segment->size - (address - segment->address) : 0;
}

bool elf_read(const struct elf_contents *file, uint64_t address, void *bytes, size_t size)
{
	const struct segment *segment = segment_at(file, address);

	if (segment && size <= elf_bytes_from(file, address) &&
	    read_at(file->fd, bytes, size, address - segment->address + segment->file_offset))
		return true;
	memset(bytes, 0, size);
	return false;
}

void elf_relocate(const struct elf_contents *file, uint64_t address, uint64_t *words, size_t count)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file->elf, ".rela.dyn", &header);
	Elf_Data *data =
		section && header.sh_size <= ELF_TABLE_LIMIT ? elf_getdata(section, NULL) : NULL;
	GElf_Rela relocation;

	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
		uint64_t index = (relocation.r_offset - address) / sizeof(*words);

		if (index < count && !GELF_R_SYM(relocation.r_info))
			words[index] = (uint64_t)relocation.r_addend;
	}
}
