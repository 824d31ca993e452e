/* What one ELF file says about its code. */
#include "symbols/elf/image.h"

#include <gelf.h>
#include <malloc.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/map.h"
#include "symbols/code/callees.h"
#include "symbols/elf/debug_info.h"
#include "symbols/elf/demangle.h"
#include "symbols/elf/variables.h"
#include "symbols/stack.h"

#define SEGMENT_LIMIT 256
#define RULES_LIMIT 4096
#define PROLOGUE_LIMIT 4096
#define SITE_LIMIT 16384
#define SITE_BYTES 1024 /* about what libdw's rules for one address take */

struct segment {
	uint64_t file_offset, size, address;
	bool is_code;
};

/* What is known about one code address. */
struct site {
	Dwarf_Frame *rules;
	uint64_t changed_registers;
	VECTOR(struct frame) frames; /* they own their symbols, and have no object */
	/* These are decoded when they are first needed. */
	struct frame_layout *layouts[2]; /* if it was interrupted here, and if a call ends here */
	bool knows_return, is_return_address;
	bool knows_frame_pointer, sets_frame_pointer;
};

struct image {
	Elf *elf;
	void *memory; /* the bytes of an image that has no file */
	Dwarf_CFI *eh_frame;
	VECTOR(struct segment) segments;
	struct symbol_table symbols;
	struct debug_info debug;
	struct symbol_table data; /* read when it is first needed */
	struct variable_index variables;
	uint64_t eh_frame_bytes;
	bool has_absurd_rules;
	struct map sites;
	struct site *last_site;	 /* each frame asks about one address several times */
	struct callees *callees; /* made when it is first needed */
};

static void read_segments(struct image *image)
{
	GElf_Phdr header;

	for (int i = 0; i < SEGMENT_LIMIT && gelf_getphdr(image->elf, i, &header); i++) {
		bool wraps = header.p_filesz > UINT64_MAX - MAX(header.p_vaddr, header.p_offset);

		if (header.p_type == PT_LOAD && !wraps)
			vector_push(&image->segments,
				    (struct segment){ .file_offset = header.p_offset,
						      .size = header.p_filesz,
						      .address = header.p_vaddr,
						      .is_code = header.p_flags & PF_X });
	}
}

static void add_mini_debug_symbols(struct image *image)
{
	scoped_buffer struct buffer bytes = { 0 };
	Elf *elf = elf_file_mini_debug_info(image->elf, &bytes)
			   ? elf_file_in_memory(bytes.bytes, bytes.size)
			   : NULL;

	if (elf)
		symbol_table_add_elf(&image->symbols, elf);
	elf_end(elf);
}

/* Takes over `elf` and `memory`. With no `search`, the file's own tables are all that is read. */
static struct image *load(Elf *elf, void *memory, struct debug_search *search)
{
	GElf_Shdr eh_frame;

	if (!elf) {
		free(memory);
		return NULL;
	}

	struct image *image = must_zalloc(sizeof(*image));

	image->elf = elf;
	image->memory = memory;
	read_segments(image);
	symbol_table_add_elf(&image->symbols, elf);
	add_mini_debug_symbols(image);
	if (elf_file_section(elf, ".eh_frame", &eh_frame))
		image->eh_frame_bytes = eh_frame.sh_size;
	/* With no section headers, libdw finds it through its segment. */
	if (image->eh_frame_bytes || !elf_nextscn(elf, NULL))
		image->eh_frame = dwarf_getcfi_elf(elf);
	if (search)
		debug_info_load(&image->debug, elf, search, &image->symbols);
	elf_file_detach(elf);
	return image;
}

struct image *image_load(int fd, struct debug_search *search)
{
	return load(elf_file_open(fd), NULL, search);
}

struct image *image_load_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return NULL;

	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	void *copy = must_memdup(header, size);

	return load(elf_file_in_memory(copy, size), copy, NULL);
}

static void forget_sites(struct image *image)
{
	map_for_each(struct site, site, &image->sites) {
		vector_for_each(frame, &site->frames)
			free((char *)frame->symbol);
		vector_free(&site->frames);
		free(site->rules);
		free(site->layouts[0]);
		free(site->layouts[1]);
	}
	map_clear(&image->sites);
	image->last_site = NULL;
}

void image_trim(struct image *image)
{
	if (image && image->sites.count >= SITE_LIMIT)
		forget_sites(image);
}

void image_destroy(struct image *image)
{
	if (!image)
		return;
	forget_sites(image);
	callees_destroy(image->callees);
	if (image->eh_frame)
		dwarf_cfi_end(image->eh_frame);
	debug_info_free(&image->debug);
	elf_end(image->elf);
	symbol_table_free(&image->symbols);
	symbol_table_free(&image->data);
	variables_free(&image->variables);
	vector_free(&image->segments);
	free(image->memory);
	free(image);
}

size_t image_bytes(const struct image *image)
{
	/* libelf keeps the raw symbols, and libdw the line tables that it has decoded. */
	return 3 * symbol_table_bytes(&image->symbols) + image->sites.count * SITE_BYTES +
	       image->eh_frame_bytes + 2 * image->debug.bytes + callees_bytes(image->callees);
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

bool image_segment_address(const struct image *image, uint64_t file_offset, uint64_t *address)
{
	/* A mapping starts on a page, and so may start a little before its segment. */
	vector_for_each(segment, &image->segments) {
		if (segment->is_code && file_offset < segment->file_offset + segment->size) {
			*address = file_offset - segment->file_offset + segment->address;
			return true;
		}
	}
	return false;
}

static const struct segment *find_code_segment(const struct image *image, uint64_t address)
{
	vector_for_each(segment, &image->segments) {
		if (segment->is_code && address - segment->address < segment->size)
			return segment;
	}
	return NULL;
}

bool image_code_below(const struct image *image, uint64_t file_offset, bool is_code,
		      uint64_t distance, uint64_t *address)
{
	bool is_past_code = false;

	/* Two segments can share a page of the file, so the offset alone does not tell which. */
	vector_for_each(segment, &image->segments) {
		uint64_t first_page = segment->file_offset & ~((uint64_t)getpagesize() - 1);

		is_past_code |= segment->is_code;
		if (is_past_code && segment->is_code == is_code && file_offset >= first_page &&
		    file_offset < segment->file_offset + segment->size) {
			*address = file_offset - segment->file_offset + segment->address - distance;
			return find_code_segment(image, *address);
		}
	}
	return false;
}

/* libelf still has the tables from which the functions were read. */
bool image_variable(struct image *image, uint64_t address, struct buffer *name, uint64_t *offset)
{
	if (!image->data.takes_variables) {
		image->data.takes_variables = true;
		symbol_table_add_elf(&image->data, image->elf);
		if (image->debug.separate)
			symbol_table_add_elf(&image->data, image->debug.separate);
	}

	const char *symbol = symbol_table_find(&image->data, address, offset);

	if (!symbol)
		return false;

	scoped_free char *plain = demangle(symbol);

	/* The compiler gives a function's static variable a name such as "count.0". */
	buffer_append(name, plain, strcspn(plain, "."));
	variables_name_part(&image->variables, image->debug.dwarf, address - *offset, offset, name);
	return true;
}

static void name_site(struct image *image, uint64_t address, struct site *site)
{
	source_places places = { 0 };
	uint64_t offset = address;
	const char *symbol = symbol_table_find(&image->symbols, address, &offset);

	source_find(&image->debug.sources, address, &places);
	vector_for_each(place, &places) {
		const char *name = place->inlined_function ? place->inlined_function : symbol;

		vector_push(&site->frames, (struct frame){ .symbol = name ? demangle(name) : NULL,
							   .offset = offset,
							   .file = place->file,
							   .line = place->line,
							   .inlined = place->inlined_function });
	}
	vector_free(&places);
}

static Dwarf_Frame *find_rules(struct image *image, uint64_t address)
{
	Dwarf_Frame *rules;

	if (image->has_absurd_rules ||
	    (dwarf_cfi_addrframe(image->eh_frame, address, &rules) &&
	     dwarf_cfi_addrframe(image->debug.debug_frame, address, &rules)))
		return NULL;
	/* libdw makes room for every register up to the highest that the rules name. */
	if (malloc_usable_size(rules) <= RULES_LIMIT)
		return rules;
	image->has_absurd_rules = true;
	free(rules);
	return NULL;
}

static uint64_t find_changed_registers(Dwarf_Frame *rules)
{
	uint64_t changed = 0;

	for (int number = 0; rules && number < REGISTER_COUNT; number++) {
		Dwarf_Op scratch[3], *operations;
		size_t count;

		if (dwarf_frame_register(rules, number, scratch, &operations, &count) || count)
			changed |= UINT64_C(1) << number;
	}
	return changed;
}

static struct site *site_at(struct image *image, uint64_t address)
{
	struct site *site = image->last_site;
	bool is_new;

	if (site && *(const uint64_t *)map_key(site) == address)
		return site;
	site = map_obtain(&image->sites, &address, sizeof(address), sizeof(*site), &is_new);
	if (is_new) {
		site->rules = find_rules(image, address);
		site->changed_registers = find_changed_registers(site->rules);
		name_site(image, address, site);
	}
	return image->last_site = site;
}

uint64_t image_changed_registers(struct image *image, uint64_t address)
{
	return site_at(image, address)->changed_registers;
}

Dwarf_Frame *image_rules(struct image *image, uint64_t address)
{
	return site_at(image, address)->rules;
}

struct code_source {
	const struct image *image;
	const struct segment *segment;
	struct image_file file;
};

static bool read_code(void *argument, uint64_t address, void *bytes, size_t size)
{
	const struct code_source *source = argument;
	uint64_t offset = address - source->segment->address + source->segment->file_offset;

	if (!source->image->memory)
		return source->file.read(source->file.file, offset, bytes, size);
	memcpy(bytes, (const uint8_t *)source->image->memory + offset, size);
	return true;
}

/* Reads the segment that holds the address. If none does, it reads nothing. */
static struct disassembler begin_reading(struct image *image, struct code_source *source,
					 uint64_t address)
{
	struct disassembler code = { .read = read_code,
				     .source = source,
				     .symbols = &image->symbols };

	source->segment = find_code_segment(image, address);
	if (source->segment) {
		code.start = source->segment->address;
		code.end = code.start + source->segment->size;
	}
	return code;
}

struct frame_layout image_layout(struct image *image, struct image_file file, uint64_t address,
				 bool is_return)
{
	struct frame_layout **known = &site_at(image, address - is_return)->layouts[is_return];

	if (*known)
		return **known;

	struct code_source source = { .image = image, .file = file };
	struct disassembler code = begin_reading(image, &source, address - is_return);
	struct frame_layout layout = frame_layout_find(&code, address, is_return);

	disassembler_free(&code);
	if (code.has_failed)
		return (struct frame_layout){ .kind = LAYOUT_UNKNOWN };
	*known = must_memdup(&layout, sizeof(layout));
	return layout;
}

bool image_sets_frame_pointer(struct image *image, struct image_file file, uint64_t address)
{
	struct site *site = site_at(image, address);
	uint64_t offset;

	if (site->knows_frame_pointer || !symbol_table_find(&image->symbols, address, &offset))
		return site->sets_frame_pointer;

	struct code_source source = { .image = image,
				      .segment = find_code_segment(image, address),
				      .file = file };
	uint8_t prologue[PROLOGUE_LIMIT];
	size_t size = MIN(offset, sizeof(prologue));

	site->knows_frame_pointer = source.segment && address - offset >= source.segment->address &&
				    read_code(&source, address - offset, prologue, size);
	site->sets_frame_pointer =
		site->knows_frame_pointer && code_sets_frame_pointer(prologue, size);
	return site->sets_frame_pointer;
}

bool image_is_return_address(struct image *image, struct image_file file, uint64_t address)
{
	struct site *site = site_at(image, address - 1);

	if (!site->knows_return) {
		struct code_source source = { .image = image, .file = file };
		struct disassembler code = begin_reading(image, &source, address - 1);

		site->is_return_address = is_return_address(&code, address);
		site->knows_return = !code.has_failed;
		disassembler_free(&code);
	}
	return site->is_return_address;
}

struct callees *image_callees(struct image *image)
{
	if (!image->callees)
		image->callees = callees_create(image->elf, &image->symbols);
	return image->callees;
}

const char *image_function(struct image *image, uint64_t address, uint64_t *offset)
{
	const struct site *site = site_at(image, address);
	const struct frame *real = &site->frames.items[site->frames.count - 1];

	*offset = real->offset;
	return real->symbol;
}

void image_pack(struct image *image, const char *path, uint64_t address, bool is_return,
		struct buffer *packed)
{
	const struct site *site = site_at(image, address - is_return);

	vector_for_each(known, &site->frames) {
		struct frame frame = *known;

		frame.object = path;
		frame.offset += is_return;
		frame_pack(packed, &frame);
	}
}
