/* What one ELF file says about its code. */
#include "symbols/image.h"

#include <gelf.h>
#include <sys/auxv.h>

#include "base/map.h"
#include "symbols/stack.h"
#include "symbols/symbol_table.h"

#define SEGMENT_LIMIT 256
#define SITE_LIMIT 16384
#define SITE_BYTES 1024 /* about what libdw's rules for one address take */

struct segment {
	uint64_t file_offset, size, address;
};

/* What is known about one code address. */
struct site {
	Dwarf_Frame *rules;
};

struct image {
	Elf *elf;
	void *memory; /* the bytes of an image that has no file */
	Dwarf_CFI *eh_frame;
	VECTOR(struct segment) segments;
	struct symbol_table symbols;
	struct map sites;
};

static void read_segments(struct image *image)
{
	GElf_Phdr header;

	for (int i = 0; i < SEGMENT_LIMIT && gelf_getphdr(image->elf, i, &header); i++) {
		if (header.p_type == PT_LOAD)
			vector_push(&image->segments,
				    (struct segment){ .file_offset = header.p_offset,
						      .size = header.p_filesz,
						      .address = header.p_vaddr });
	}
}

static struct image *load(Elf *elf, void *memory)
{
	struct image *image = xzalloc(sizeof(*image));

	image->elf = elf;
	image->memory = memory;
	if (elf_kind(elf) != ELF_K_ELF) {
		image_destroy(image);
		return NULL;
	}
	read_segments(image);
	symbol_table_add_elf(&image->symbols, elf);
	image->eh_frame = dwarf_getcfi_elf(elf);
	elf_cntl(elf, ELF_C_FDDONE);
	return image;
}

struct image *image_load(int fd)
{
	elf_version(EV_CURRENT);
	/* Read, not mapped: a file that someone truncates must not fault. */
	return load(elf_begin(fd, ELF_C_READ, NULL), NULL);
}

struct image *image_load_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return NULL;

	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	void *copy = xmemdup(header, size);

	elf_version(EV_CURRENT);
	return load(elf_memory(copy, size), copy);
}

static void forget_sites(struct image *image)
{
	map_for_each(struct site, site, &image->sites)
		free(site->rules);
	map_clear(&image->sites);
}

void image_destroy(struct image *image)
{
	if (!image)
		return;
	forget_sites(image);
	if (image->eh_frame)
		dwarf_cfi_end(image->eh_frame);
	elf_end(image->elf);
	symbol_table_free(&image->symbols);
	vector_free(&image->segments);
	free(image->memory);
	free(image);
}

size_t image_bytes(const struct image *image)
{
	return 3 * symbol_table_bytes(&image->symbols) + image->sites.count * SITE_BYTES;
}

bool image_address(const struct image *image, uint64_t file_offset, uint64_t *address)
{
	vector_for_each(segment, &image->segments) {
		if (file_offset - segment->file_offset < segment->size) {
			*address = file_offset - segment->file_offset + segment->address;
			return true;
		}
	}
	return false;
}

Dwarf_Frame *image_rules(struct image *image, uint64_t address)
{
	bool created;

	if (image->sites.count >= SITE_LIMIT)
		forget_sites(image);

	struct site *site =
		map_obtain(&image->sites, &address, sizeof(address), sizeof(*site), &created);

	if (created && dwarf_cfi_addrframe(image->eh_frame, address, &site->rules))
		site->rules = NULL;
	return site->rules;
}

void image_pack(struct image *image, const char *path, uint64_t address, bool is_return,
		struct buffer *packed)
{
	struct frame frame = { .object = path, .offset = address - is_return };

	frame.symbol = symbol_table_find(&image->symbols, address - is_return, &frame.offset);
	frame.offset += is_return;
	frame_pack(packed, &frame);
}
