/* Reads an object's GOT, relocations and dynamic symbols. */
#include "symbols/elf/linkage.h"

#include <string.h>

#include "symbols/elf/elf_file.h"

#ifdef __aarch64__
#define RELOCATION(kind) R_AARCH64_##kind
#else
#define RELOCATION(kind) R_X86_64_##kind
#endif

#define SEGMENT_LIMIT 256
#define RELOCATION_LIMIT (1 << 18)
#define RELOCATIONS_IN_A_READ 512
#define GOT_SLOT_LIMIT 65536
#define EXPORT_LIMIT 4096
#define VERSION_LIMIT 512
#define NAME_LIMIT 1024
#define VERSION_INDEX_MASK 0x7fff
#define ENTRY_BYTES 128 /* about what an entry in either map takes */

/* What the relocation of a GOT slot puts there. */
struct slot {
	uint64_t address;	/* of a function in this object */
	uint32_t symbol;	/* or else its index in .dynsym */
	char *import, *library; /* read when they are first needed */
};

void linkage_free(struct linkage *linkage)
{
	map_for_each(struct slot, slot, &linkage->slots) {
		free(slot->import);
		free(slot->library);
	}
	map_clear(&linkage->slots);
	vector_free(&linkage->unread);
	map_clear(&linkage->exports);
}

size_t linkage_bytes(const struct linkage *linkage)
{
	return (linkage->slots.count + linkage->exports.count) * ENTRY_BYTES;
}

static bool read_file_at(struct linkage *linkage, uint64_t offset, void *bytes, size_t size)
{
	if (linkage->file.read(linkage->file.file, offset, bytes, size))
		return true;
	linkage->has_failed = true;
	return false;
}

size_t linkage_read(struct linkage *linkage, uint64_t address, uint32_t flags, void *bytes,
		    size_t size)
{
	GElf_Phdr segment;

	for (int i = 0; i < SEGMENT_LIMIT && gelf_getphdr(linkage->elf, i, &segment); i++) {
		uint64_t offset = address - segment.p_vaddr;

		if (segment.p_type != PT_LOAD || (segment.p_flags & flags) != flags ||
		    offset >= segment.p_filesz)
			continue;
		size = MIN(size, segment.p_filesz - offset);
		return read_file_at(linkage, segment.p_offset + offset, bytes, size) ? size : 0;
	}
	return 0;
}

static bool read_section(struct linkage *linkage, const GElf_Shdr *section, uint64_t offset,
			 void *bytes, size_t size)
{
	return offset < section->sh_size && size <= section->sh_size - offset &&
	       read_file_at(linkage, section->sh_offset + offset, bytes, size);
}

static char *read_name(struct linkage *linkage, uint64_t offset)
{
	char name[NAME_LIMIT];
	size_t size = MIN(sizeof(name), linkage->names.sh_size - offset);

	if (!read_section(linkage, &linkage->names, offset, name, size) || !memchr(name, 0, size))
		return NULL;
	return must_strdup(name);
}

static bool is_in_got(const struct linkage *linkage, uint64_t address)
{
	return address - linkage->got.sh_addr < linkage->got.sh_size ||
	       address - linkage->got_plt.sh_addr < linkage->got_plt.sh_size;
}

static void add_relocation(struct linkage *linkage, const Elf64_Rela *relocation)
{
	uint32_t type = ELF64_R_TYPE(relocation->r_info);

	if (!is_in_got(linkage, relocation->r_offset))
		return;

	struct slot *slot = map_obtain(&linkage->slots, &relocation->r_offset,
				       sizeof(relocation->r_offset), sizeof(*slot), NULL);

	if (type == RELOCATION(JUMP_SLOT) || type == RELOCATION(GLOB_DAT))
		slot->symbol = (uint32_t)ELF64_R_SYM(relocation->r_info);
	else if (type == RELOCATION(RELATIVE))
		slot->address = (uint64_t)relocation->r_addend;
}

static void find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	if (!elf_file_section(elf, name, header))
		*header = (GElf_Shdr){ 0 };
}

static void find_sections(struct linkage *linkage)
{
	GElf_Shdr header;

	find_section(linkage->elf, ".got", &linkage->got);
	find_section(linkage->elf, ".got.plt", &linkage->got_plt);
	find_section(linkage->elf, ".dynsym", &linkage->symbols);
	find_section(linkage->elf, ".dynstr", &linkage->names);
	find_section(linkage->elf, ".gnu.version", &linkage->versions);
	find_section(linkage->elf, ".gnu.version_r", &linkage->needed_versions);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(linkage->elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    (header.sh_flags & SHF_ALLOC))
			vector_push(&linkage->unread, header);
	}
	linkage->has_sections = true;
}

/*
 * Reads the last relocations that are still unread. Linkers put those of imports at the end, after
 * what can be megabytes of others. Returns false if no more can be read.
 */
static bool read_more_relocations(struct linkage *linkage)
{
	if (!linkage->unread.count || linkage->relocations_read >= RELOCATION_LIMIT ||
	    linkage->slots.count >= GOT_SLOT_LIMIT)
		return false;

	GElf_Shdr *section = &linkage->unread.items[linkage->unread.count - 1];
	Elf64_Rela chunk[RELOCATIONS_IN_A_READ];
	uint64_t left = section->sh_size / sizeof(*chunk), count = MIN(left, ARRAY_SIZE(chunk));
	uint64_t offset = (left - count) * sizeof(*chunk);

	if (count && !read_section(linkage, section, offset, chunk, count * sizeof(*chunk)))
		return false;
	for (size_t i = 0; i < count; i++)
		add_relocation(linkage, &chunk[i]);
	linkage->relocations_read += count;
	section->sh_size = offset;
	if (!offset)
		linkage->unread.count--;
	return true;
}

static struct slot *find_slot(struct linkage *linkage, uint64_t address)
{
	struct slot *slot;

	do {
		slot = map_find(&linkage->slots, &address, sizeof(address));
	} while (!slot && read_more_relocations(linkage));
	return slot;
}

/* The soname from which a symbol's version is needed, for the caller to free; or NULL. */
static char *read_library(struct linkage *linkage, uint32_t symbol)
{
	const GElf_Shdr *section = &linkage->needed_versions;
	size_t budget = VERSION_LIMIT;
	Elf64_Versym index;
	Elf64_Verneed library;
	Elf64_Vernaux version;

	if (!read_section(linkage, &linkage->versions, symbol * sizeof(index), &index,
			  sizeof(index)))
		return NULL;
	/* A list of libraries, each with a list of versions. Links are relative to their entry. */
	for (uint64_t at = 0; read_section(linkage, section, at, &library, sizeof(library));
	     at += library.vn_next) {
		uint64_t version_at = at + library.vn_aux;

		do {
			if (!budget-- ||
			    !read_section(linkage, section, version_at, &version, sizeof(version)))
				return NULL;
			if (version.vna_other == (index & VERSION_INDEX_MASK))
				return read_name(linkage, library.vn_file);
			version_at += version.vna_next;
		} while (version.vna_next);
		if (!library.vn_next)
			break;
	}
	return NULL;
}

static void name_slot(struct linkage *linkage, struct slot *slot)
{
	Elf64_Sym symbol;

	if (!read_section(linkage, &linkage->symbols, slot->symbol * sizeof(symbol), &symbol,
			  sizeof(symbol)))
		return;
	free(slot->library);
	slot->library = read_library(linkage, slot->symbol);
	if (!linkage->has_failed)
		slot->import = read_name(linkage, symbol.st_name);
}

struct callee linkage_slot(struct linkage *linkage, uint64_t address)
{
	struct callee callee = { 0 };

	if (!linkage->has_sections)
		find_sections(linkage);
	if (!is_in_got(linkage, address))
		return callee;

	struct slot *slot = find_slot(linkage, address);
	uint64_t content;

	/*
	 * With no relocation, as in a non-PIE program or with RELR, the slot in the file holds the
	 * address.
	 */
	if (!slot) {
		if (!linkage->unread.count &&
		    linkage_read(linkage, address, 0, &content, sizeof(content)) == sizeof(content))
			callee.address = content;
		return callee;
	}
	if (slot->symbol && !slot->import)
		name_slot(linkage, slot);
	callee.address = slot->address;
	callee.import = slot->import;
	callee.library = slot->library;
	return callee;
}

static void add_version(struct export *export, const GElf_Sym *symbol)
{
	export->is_ifunc |= GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
	for (size_t i = 0; i < export->count; i++) {
		if (export->addresses[i] == symbol->st_value)
			return;
	}
	if (export->count < ARRAY_SIZE(export->addresses))
		export->addresses[export->count++] = symbol->st_value;
}

/* libelf still has the table, from which the image's symbols were read. */
static struct export find_export(Elf *elf, const char *name)
{
	struct export export = { 0 };
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_file_section(elf, ".dynsym", &header), NULL);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);

		if (symbol.st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_GNU_IFUNC))
			continue;

		const char *found = elf_strptr(elf, header.sh_link, symbol.st_name);

		if (found && !strcmp(found, name))
			add_version(&export, &symbol);
	}
	return export;
}

struct export linkage_export(struct linkage *linkage, const char *name)
{
	bool is_new;

	if (linkage->exports.count >= EXPORT_LIMIT)
		map_clear(&linkage->exports);

	struct export *export =
		map_obtain(&linkage->exports, name, strlen(name), sizeof(*export), &is_new);

	if (is_new)
		*export = find_export(linkage->elf, name);
	return *export;
}
