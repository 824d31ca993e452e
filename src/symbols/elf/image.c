/* Loads an ELF file, and caches what it says about each address. */
#include "symbols/elf/image.h"

#include <gelf.h>
#include <malloc.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/map.h"
#include "base/text.h"
#include "symbols/code/callees.h"
#include "symbols/elf/debug_info.h"
#include "symbols/elf/demangle.h"
#include "symbols/elf/function_starts.h"
#include "symbols/elf/variables.h"
#include "symbols/runtimes/runtimes.h"
#include "symbols/stack.h"

#define CFI_BYTES_LIMIT 4096
#define PROLOGUE_LIMIT 4096
#define ADDRESS_INFO_LIMIT 16384
#define ADDRESS_INFO_BYTES 1400 /* most of it is libdw's CFI */

/* What is known about one code address. */
struct address_info {
	struct cfi_row cfi;
	frame_list frames; /* they own their symbols, and have no object */
	/* The same, packed with the image's usual path: as interrupted, and as a return address. */
	struct buffer packed[2];
	/* These are decoded when they are first needed. */
	struct frame_layout *layout_if_interrupted, *layout_at_call;
	bool knows_return, is_return_address;
	bool knows_frame_pointer, sets_frame_pointer;
};

struct image {
	Elf *elf;
	void *memory; /* the bytes of an image that has no file */
	Dwarf_CFI *eh_frame;
	segment_list segments;
	struct symbol_table symbols;
	struct function_starts function_starts;
	struct debug_info debug;
	struct symbol_table data; /* read when it is first needed */
	struct variable_index variables;
	char *usual_path; /* the first by which it was mapped; NULL until then */
	uint64_t eh_frame_bytes;
	bool has_oversized_cfi;		/* so none of its CFI is used */
	struct map address_infos;	/* by address */
	struct address_info *last_info; /* each frame asks about one address several times */
	struct runtime_file *runtime;	/* NULL unless it is the file of one */
	struct callees *callees;	/* made when it is first needed */
};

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
static struct image *load(Elf *elf, int fd, void *memory, struct debug_search *search)
{
	GElf_Shdr eh_frame;

	if (!elf) {
		free(memory);
		return NULL;
	}

	struct image *image = must_zalloc(sizeof(*image));

	image->elf = elf;
	image->memory = memory;
	segments_read(&image->segments, elf);
	symbol_table_add_elf(&image->symbols, elf);
	add_mini_debug_symbols(image);
	if (elf_file_section(elf, ".eh_frame", &eh_frame))
		image->eh_frame_bytes = eh_frame.sh_size;
	/* With no section headers, libdw finds it through its segment. */
	if (image->eh_frame_bytes || !elf_nextscn(elf, NULL))
		image->eh_frame = dwarf_getcfi_elf(elf);
	image->function_starts = function_starts_read(elf);
	if (fd >= 0)
		image->runtime = runtime_file_load(&(struct elf_contents){
			.elf = elf, .fd = fd, .segments = &image->segments });
	if (search)
		debug_info_load(&image->debug, elf, search, &image->symbols);
	elf_file_detach(elf);
	return image;
}

struct image *image_load(int fd, struct debug_search *search)
{
	return load(elf_file_open(fd), fd, NULL, search);
}

struct image *image_load_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return NULL;

	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	void *copy = must_memdup(header, size);

	return load(elf_file_in_memory(copy, size), -1, copy, NULL);
}

static void forget_addresses(struct image *image)
{
	map_for_each(struct address_info, info, &image->address_infos) {
		vector_for_each(frame, &info->frames)
			free((char *)frame->symbol);
		vector_free(&info->frames);
		buffer_free(&info->packed[false]);
		buffer_free(&info->packed[true]);
		free(info->cfi.frame);
		free(info->layout_if_interrupted);
		free(info->layout_at_call);
	}
	map_clear(&image->address_infos);
	image->last_info = NULL;
}

void image_trim(struct image *image)
{
	if (image && image->address_infos.count >= ADDRESS_INFO_LIMIT)
		forget_addresses(image);
}

void image_destroy(struct image *image)
{
	if (!image)
		return;
	forget_addresses(image);
	runtime_file_release(image->runtime);
	callees_destroy(image->callees);
	if (image->eh_frame)
		dwarf_cfi_end(image->eh_frame);
	debug_info_free(&image->debug);
	elf_end(image->elf);
	symbol_table_free(&image->symbols);
	symbol_table_free(&image->data);
	variables_free(&image->variables);
	vector_free(&image->segments);
	free(image->usual_path);
	free(image->memory);
	free(image);
}

size_t image_bytes(const struct image *image)
{
	/* libelf keeps the raw symbols, and libdw the line tables that it has decoded. */
	return 3 * symbol_table_bytes(&image->symbols) +
	       image->address_infos.count * ADDRESS_INFO_BYTES + image->eh_frame_bytes +
	       2 * image->debug.bytes + callees_bytes(image->callees) +
	       (image->runtime ? image->runtime->bytes : 0);
}

struct runtime_file *image_runtime(const struct image *image)
{
	return image->runtime;
}

const segment_list *image_segments(const struct image *image)
{
	return &image->segments;
}

/* The file is closed by now, but libelf still has its symbol tables in memory. */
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

static void name_address(struct image *image, uint64_t address, struct address_info *info)
{
	source_locations locations = { 0 };
	uint64_t offset = address;
	const char *symbol = symbol_table_find(&image->symbols, address, &offset);
	uint64_t start = 0;

	if (!symbol && info->cfi.frame)
		start = function_starts_find(&image->function_starts, address);
	else if (symbol && starts_with(symbol, "_Z"))
		start = address - offset;
	source_find(&image->debug.sources, address, &locations);
	vector_for_each(location, &locations) {
		const char *name = location->inlined_function ? location->inlined_function : symbol;

		vector_push(&info->frames, (struct frame){ .symbol = name ? demangle(name) : NULL,
							   .offset = offset,
							   .function_start = start,
							   .file = location->file,
							   .line = location->line,
							   .inlined = location->inlined_function });
	}
	vector_free(&locations);
}

static Dwarf_Frame *find_cfi(struct image *image, uint64_t address)
{
	Dwarf_Frame *cfi;

	if (image->has_oversized_cfi)
		return NULL;
	if (dwarf_cfi_addrframe(image->eh_frame, address, &cfi) != 0 &&
	    dwarf_cfi_addrframe(image->debug.debug_frame, address, &cfi) != 0)
		return NULL;
	/*
	 * libdw makes room for every register up to the highest that the CFI names, so a corrupt
	 * file could make each address cost any amount of memory.
	 */
	if (malloc_usable_size(cfi) <= CFI_BYTES_LIMIT)
		return cfi;
	image->has_oversized_cfi = true;
	free(cfi);
	return NULL;
}

static bool describe_by_runtime(const struct runtime_file *runtime, uint64_t address,
				struct address_info *info)
{
	return runtime && runtime->ops->describe && !runtime->unknown_version &&
	       runtime->ops->describe(runtime, address, &info->frames, &info->cfi);
}

static struct address_info *info_at(struct image *image, uint64_t address)
{
	struct address_info *info = image->last_info;
	bool is_new;

	if (info && *(const uint64_t *)map_key(info) == address)
		return info;
	info = map_obtain(&image->address_infos, &address, sizeof(address), sizeof(*info), &is_new);
	if (is_new && !describe_by_runtime(image->runtime, address, info)) {
		info->cfi = cfi_row_of(find_cfi(image, address));
		name_address(image, address, info);
	}
	image->last_info = info;
	return info;
}

const struct cfi_row *image_cfi(struct image *image, uint64_t address)
{
	return &info_at(image, address)->cfi;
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

	source->segment = segments_find_code(&image->segments, address);
	if (source->segment) {
		code.start = source->segment->address;
		code.end = code.start + source->segment->size;
	}
	return code;
}

struct frame_layout image_layout(struct image *image, struct image_file file, uint64_t address,
				 bool is_return_address)
{
	uint64_t instruction = instruction_address(address, is_return_address);
	struct address_info *info = info_at(image, instruction);
	struct frame_layout **known =
		is_return_address ? &info->layout_at_call : &info->layout_if_interrupted;

	if (*known)
		return **known;

	struct code_source source = { .image = image, .file = file };
	struct disassembler code = begin_reading(image, &source, instruction);
	struct frame_layout layout = frame_layout_find(&code, address, is_return_address);

	disassembler_free(&code);
	/* A read that failed may work another time, so its result is not cached. */
	if (code.has_failed)
		return (struct frame_layout){ .kind = LAYOUT_UNKNOWN };
	*known = must_memdup(&layout, sizeof(layout));
	return layout;
}

bool image_sets_frame_pointer(struct image *image, struct image_file file, uint64_t address)
{
	struct address_info *info = info_at(image, address);
	uint64_t offset;

	if (info->knows_frame_pointer || !symbol_table_find(&image->symbols, address, &offset))
		return info->sets_frame_pointer;

	struct code_source source = { .image = image,
				      .segment = segments_find_code(&image->segments, address),
				      .file = file };
	uint8_t prologue[PROLOGUE_LIMIT];
	size_t size = MIN(offset, sizeof(prologue));

	info->knows_frame_pointer = source.segment && address - offset >= source.segment->address &&
				    read_code(&source, address - offset, prologue, size);
	info->sets_frame_pointer =
		info->knows_frame_pointer && code_sets_frame_pointer(prologue, size);
	return info->sets_frame_pointer;
}

bool image_is_return_address(struct image *image, struct image_file file, uint64_t address)
{
	struct address_info *info = info_at(image, address - 1);

	if (!info->knows_return) {
		struct code_source source = { .image = image, .file = file };
		struct disassembler code = begin_reading(image, &source, address - 1);

		info->is_return_address = code_is_return_address(&code, address);
		info->knows_return = !code.has_failed;
		disassembler_free(&code);
	}
	return info->is_return_address;
}

struct callees *image_callees(struct image *image)
{
	if (!image->callees)
		image->callees = callees_create(image->elf, &image->symbols);
	return image->callees;
}

const char *image_function(struct image *image, uint64_t address, uint64_t *offset)
{
	const struct address_info *info = info_at(image, address);
	const struct frame *real = &info->frames.items[info->frames.count - 1];

	*offset = real->offset;
	return real->symbol;
}

static void pack_frames(const struct address_info *info, const char *path, bool is_return_address,
			struct buffer *packed)
{
	vector_for_each(known, &info->frames) {
		struct frame frame = *known;

		frame.object = path;
		if (is_return_address)
			frame.offset++;
		frame_pack(packed, &frame);
	}
}

void image_pack(struct image *image, const char *path, uint64_t address, bool is_return_address,
		struct buffer *packed)
{
	struct address_info *info = info_at(image, instruction_address(address, is_return_address));
	struct buffer *usual = &info->packed[is_return_address];

	if (path && !image->usual_path)
		image->usual_path = must_strdup(path);
	if (!path || strcmp(path, image->usual_path) != 0) {
		pack_frames(info, path, is_return_address, packed);
		return;
	}
	if (!usual->size)
		pack_frames(info, path, is_return_address, usual);
	buffer_append(packed, usual->bytes, usual->size);
}
