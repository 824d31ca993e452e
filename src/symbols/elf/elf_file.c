/* Opens untrusted ELF files, and finds what identifies them. */
#include "symbols/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/text.h"

#define COMPRESSED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc has since 2.37 */
#define PERF_BUILD_ID_BYTES 20
#define NOTES_LIMIT ((uint64_t)16 << 20)
#define MINI_DEBUG_LIMIT ((size_t)64 << 20)

/*
 * Refuses the extended counts of headers. No program needs them, and libelf allocates for every
 * header at once.
 */
static bool has_safe_header(int fd)
{
	union {
		Elf32_Ehdr elf32;
		Elf64_Ehdr elf64;
	} header;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.elf64.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	if (header.elf64.e_ident[EI_CLASS] == ELFCLASS32)
		return header.elf32.e_phnum != PN_XNUM &&
		       (header.elf32.e_shnum || !header.elf32.e_shoff);
	return header.elf64.e_phnum != PN_XNUM && (header.elf64.e_shnum || !header.elf64.e_shoff);
}

static const char *section_name(Elf *elf, const GElf_Shdr *header)
{
	size_t names;
	const char *name =
		elf_getshdrstrndx(elf, &names) ? NULL : elf_strptr(elf, names, header->sh_name);

	return name ? name : "";
}

static bool has_safe_tables(Elf *elf, uint64_t file_size)
{
	GElf_Shdr header;
	uint64_t total = 0, notes = 0;

	/* The string tables are checked first, since asking for a section's name reads one. */
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header))
			return false;
		if (header.sh_type != SHT_STRTAB && header.sh_type != SHT_NOTE &&
		    header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)
			continue;
		/* Any number of sections can name the same bytes, and each gets its own copy. */
		if (header.sh_size > ELF_TABLE_LIMIT - total || (header.sh_flags & SHF_COMPRESSED))
			return false;
		total += header.sh_size;
		if (header.sh_type == SHT_NOTE)
			notes += header.sh_size;
		if (notes > NOTES_LIMIT)
			return false;
	}
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header) ? section_name(elf, &header) : "";

		if ((starts_with(name, ".eh_frame") || starts_with(name, ".gnu_debug")) &&
		    header.sh_size > ELF_TABLE_LIMIT)
			return false;
	}
	/* With no sections, libdw reads the whole file to find .eh_frame. */
	return file_size <= ELF_TABLE_LIMIT || elf_nextscn(elf, NULL);
}

static Elf *accept_if_safe(Elf *elf, uint64_t size)
{
	if (elf_kind(elf) == ELF_K_ELF && has_safe_tables(elf, size))
		return elf;
	elf_end(elf);
	return NULL;
}

Elf *elf_file_open(int fd)
{
	struct stat status;

	if (fstat(fd, &status) || !has_safe_header(fd))
		return NULL;
	elf_version(EV_CURRENT);
	/* Read, not mapped: a file that someone truncates must not fault. */
	return accept_if_safe(elf_begin(fd, ELF_C_READ, NULL), (uint64_t)status.st_size);
}

Elf *elf_file_in_memory(void *bytes, size_t size)
{
	elf_version(EV_CURRENT);
	return accept_if_safe(elf_memory(bytes, size), size);
}

void elf_file_detach(Elf *elf)
{
	if (elf)
		elf_cntl(elf, ELF_C_FDDONE);
}

Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	GElf_Shdr unwanted;

	if (!header)
		header = &unwanted;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    !strcmp(section_name(elf, header), name))
			return section;
	}
	return NULL;
}

/* The size of a section once decompressed. If that cannot be read, it counts as too large. */
static uint64_t expanded_size(Elf_Scn *section, const GElf_Shdr *header, const char *name)
{
	GElf_Chdr compressed;
	ssize_t size;

	if (header->sh_size > ELF_TABLE_LIMIT)
		return header->sh_size;
	if (header->sh_flags & SHF_COMPRESSED)
		return gelf_getchdr(section, &compressed) ? compressed.ch_size : UINT64_MAX;
	if (!starts_with(name, ".zdebug"))
		return header->sh_size;
	size = dwelf_scn_gnu_compressed_size(section);
	return size < 0 ? UINT64_MAX : (uint64_t)size;
}

uint64_t elf_file_debug_bytes(Elf *elf)
{
	uint64_t total = 0;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL;
	     total <= ELF_TABLE_LIMIT && (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header) ? section_name(elf, &header) : "";

		if (strstr(name, "debug_") && header.sh_type != SHT_NOBITS) {
			uint64_t expanded = expanded_size(section, &header, name);

			total += MIN(MAX(expanded, header.sh_size), ELF_TABLE_LIMIT + 1);
		}
	}
	return total;
}

/* Makes the section look as if it had never been compressed. Returns its new contents, or NULL. */
static void *expand_zstd(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t prefix_size = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	GElf_Chdr prefix;

	if (!gelf_getchdr(section, &prefix) || prefix.ch_type != COMPRESSED_BY_ZSTD ||
	    !prefix.ch_size || prefix.ch_size > ELF_TABLE_LIMIT)
		return NULL;

	Elf_Data *raw = elf_rawdata(section, NULL), *converted = elf_getdata(section, NULL);

	if (!raw || !converted || raw->d_size < prefix_size)
		return NULL;

	void *contents = must_malloc(prefix.ch_size);

	header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	header->sh_size = prefix.ch_size;
	if (ZSTD_decompress(contents, prefix.ch_size, (const uint8_t *)raw->d_buf + prefix_size,
			    raw->d_size - prefix_size) != prefix.ch_size ||
	    !gelf_update_shdr(section, header)) {
		free(contents);
		return NULL;
	}
	raw->d_buf = converted->d_buf = contents;
	raw->d_size = converted->d_size = prefix.ch_size;
	raw->d_type = converted->d_type = ELF_T_BYTE;
	return contents;
}

void elf_file_expand_zstd(Elf *elf, section_contents *expanded)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED) ||
		    header.sh_type != SHT_PROGBITS ||
		    !starts_with(section_name(elf, &header), ".debug_"))
			continue;

		void *contents = expand_zstd(elf, section, &header);

		if (contents)
			vector_push(expanded, contents);
	}
}

bool elf_file_mini_debug_info(Elf *elf, struct buffer *out)
{
	const Elf_Data *data = elf_rawdata(elf_file_section(elf, ".gnu_debugdata", NULL), NULL);
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = LZMA_OK;

	if (!data || !data->d_buf ||
	    lzma_stream_decoder(&stream, 2 * MINI_DEBUG_LIMIT, 0) != LZMA_OK)
		return false;
	stream.next_in = data->d_buf;
	stream.avail_in = data->d_size;
	while (result == LZMA_OK && out->size < MINI_DEBUG_LIMIT) {
		uint8_t chunk[16384];

		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		result = lzma_code(&stream, LZMA_FINISH);
		buffer_append(out, chunk, sizeof(chunk) - stream.avail_out);
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END;
}

struct build_id build_id_of(const void *bytes, int64_t size)
{
	struct build_id id = { 0 };

	if (size >= 2 && (uint64_t)size <= sizeof(id.bytes)) {
		id.size = (uint32_t)size;
		memcpy(id.bytes, bytes, id.size);
	}
	return id;
}

struct build_id elf_file_build_id(Elf *elf)
{
	const void *bytes = NULL;
	/* With no sections it would read the note segments, whose sizes have not been checked. */
	ssize_t size = elf_nextscn(elf, NULL) ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;

	return build_id_of(bytes, size);
}

bool build_ids_equal(const struct build_id *a, const struct build_id *b)
{
	return a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}

bool build_ids_agree(const struct build_id *a, const struct build_id *b)
{
	return !memcmp(a->bytes, b->bytes, PERF_BUILD_ID_BYTES);
}
