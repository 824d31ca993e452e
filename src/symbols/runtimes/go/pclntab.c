/* Finds and decodes the table. */
#include "symbols/runtimes/go/pclntab.h"

#include "base/wire.h"
#include "symbols/elf/elf_file.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MODULE_SECTION_LIMIT ((uint64_t)64 << 20)
#define INLINE_DEPTH_LIMIT 64
#define TEXT_LIMIT 4096
#define TREES_TO_CHECK 32

struct pclntab_header {
	uint32_t magic;
	uint8_t padding[2], instruction_bytes, pointer_bytes;
	uint64_t function_count, file_count, text;
	uint64_t names, units, files, values, functions; /* offsets */
};

/* Indexes of the words in the runtime's moduledata. */
enum module_word {
	MODULE_HEADER,
	MODULE_NAMES, /* a slice: its address, length and capacity */
	MODULE_FUNCTIONS = 13,
	MODULE_TEXT = 22,
	MODULE_FIRST_FUNCTION_DATA = 38, /* it moves as fields are added before it */
	MODULE_WORDS = 46,
};

/* Offsets in a struct _func. From 1.20, a start line comes before its last four bytes. */
enum function_field {
	FUNCTION_NAME = 4,
	FUNCTION_FRAME_SIZES = 16,
	FUNCTION_FILES = 20,
	FUNCTION_LINES = 24,
	FUNCTION_TABLE_COUNT = 28,
	FUNCTION_UNIT = 32,
};

#define TABLE_OF_INLINING 2
#define DATA_OF_INLINING 3
#define NO_OFFSET UINT32_MAX

struct inlined_call {
	const char *name;
	uint32_t place; /* an offset in the function, at which its caller is current */
	uint8_t id;
};

static uint32_t u32_at(const struct cursor *bytes, uint64_t offset)
{
	return (uint32_t)cursor_peek(bytes, offset, sizeof(uint32_t));
}

static struct cursor from_offset(struct cursor bytes, uint64_t offset)
{
	cursor_take(&bytes, offset);
	return bytes.overrun ? (struct cursor){ .overrun = true } : bytes;
}

/* "" unless a text begins there. */
static const char *text_at(const struct cursor *texts, uint32_t offset)
{
	struct cursor text = from_offset(*texts, offset);

	text.left = MIN(text.left, TEXT_LIMIT);
	return offset && cursor_peek(texts, offset - 1, 1) ? "" : cursor_string(&text);
}

static size_t record_bytes(const struct pclntab *table)
{
	return table->is_of_1_18 ? 40 : 44;
}

static uint8_t id_of(const struct pclntab *table, const struct go_function *function)
{
	return (uint8_t)cursor_peek(&function->record, record_bytes(table) - 4, 1);
}

/* The index has a pair for each function: where its code begins, and where its record does. */
static struct go_function function_at(const struct pclntab *table, uint64_t index)
{
	struct go_function function = {
		.start = table->text + u32_at(&table->functions, index * 8),
		.end = table->text + u32_at(&table->functions, index * 8 + 8),
		.record = from_offset(table->functions, u32_at(&table->functions, index * 8 + 4))
	};

	function.name = text_at(&table->names, u32_at(&function.record, FUNCTION_NAME));
	return function;
}

bool pclntab_find(const struct pclntab *table, uint64_t address, struct go_function *function)
{
	uint64_t low = 0, high = table->function_count;

	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		if (table->text + u32_at(&table->functions, middle * 8) <= address)
			low = middle;
		else
			high = middle;
	}
	*function = function_at(table, low);
	return function->start <= address && address < function->end && *function->name;
}

bool pclntab_find_named(const struct pclntab *table, const char *name, struct go_function *function)
{
	for (uint64_t index = 0; index < table->function_count; index++) {
		*function = function_at(table, index);
		if (!strcmp(function->name, name))
			return true;
	}
	return false;
}

/* A table of values is a run of pairs: a change of the value, and for how far it then holds. */
static int32_t value_at(const struct pclntab *table, const struct go_function *function,
			uint32_t offset, uint64_t address)
{
	struct cursor pairs = from_offset(table->values, offset);
	uint32_t value = UINT32_MAX;

	for (uint64_t end = function->start; offset && !pairs.overrun;) {
		uint32_t change = (uint32_t)wire_varint(&pairs);

		if (!change && end != function->start)
			break;
		value += -(change & 1) ^ change >> 1;

		uint32_t length = (uint32_t)wire_varint(&pairs);

		if (!length)
			break;
		end += (uint64_t)length * table->instruction_bytes;
		if (address < end)
			return (int32_t)value;
	}
	return -1;
}

int32_t pclntab_frame_bytes(const struct pclntab *table, const struct go_function *function,
			    uint64_t address)
{
	return value_at(table, function, u32_at(&function->record, FUNCTION_FRAME_SIZES), address);
}

/* The offsets of a function's tables follow its record, and those of its data follow them. */
static uint32_t inlining_table_of(const struct pclntab *table, const struct go_function *function)
{
	if (u32_at(&function->record, FUNCTION_TABLE_COUNT) <= TABLE_OF_INLINING)
		return 0;
	return u32_at(&function->record,
		      record_bytes(table) + TABLE_OF_INLINING * sizeof(uint32_t));
}

static uint32_t inlining_tree_of(const struct pclntab *table, const struct go_function *function)
{
	uint64_t tables = u32_at(&function->record, FUNCTION_TABLE_COUNT);

	if (cursor_peek(&function->record, record_bytes(table) - 1, 1) <= DATA_OF_INLINING)
		return NO_OFFSET;
	return u32_at(&function->record,
		      record_bytes(table) + (tables + DATA_OF_INLINING) * sizeof(uint32_t));
}

static size_t call_bytes(const struct pclntab *table)
{
	return table->is_of_1_18 ? 20 : 16;
}

static bool read_call(const struct pclntab *table, const struct go_function *function,
		      struct cursor bytes, struct inlined_call *call)
{
	*call = (struct inlined_call){
		.name = text_at(&table->names, u32_at(&bytes, table->is_of_1_18 ? 12 : 4)),
		.place = u32_at(&bytes, table->is_of_1_18 ? 16 : 8),
		.id = (uint8_t)cursor_peek(&bytes, table->is_of_1_18 ? 2 : 0, 1)
	};
	return bytes.left >= call_bytes(table) && *call->name &&
	       call->place < function->end - function->start;
}

static struct frame frame_at(const struct pclntab *table, const struct go_function *function,
			     uint64_t address, const char *name, uint8_t id)
{
	const struct cursor *record = &function->record;
	int32_t file = value_at(table, function, u32_at(record, FUNCTION_FILES), address);
	int32_t line = value_at(table, function, u32_at(record, FUNCTION_LINES), address);
	uint64_t slot = (uint64_t)u32_at(record, FUNCTION_UNIT) + (uint32_t)file;
	const char *path = text_at(&table->files, u32_at(&table->units, slot * sizeof(uint32_t)));

	return (struct frame){ .symbol = name,
			       .file = file >= 0 && *path ? path : NULL,
			       .line = (uint32_t)MAX(line, 0),
			       .language = LANGUAGE_GO,
			       .role = id && id == table->wrapper_id ? ROLE_PLUMBING : ROLE_NONE };
}

void pclntab_frames(const struct pclntab *table, const struct go_function *function,
		    uint64_t address, frame_list *frames)
{
	uint32_t indexes = inlining_table_of(table, function);
	struct cursor tree =
		from_offset(cursor_over(table->function_data.bytes, table->function_data.size),
			    inlining_tree_of(table, function));
	uint64_t offset = address - function->start;
	struct frame frame;

	for (int depth = 0; depth < INLINE_DEPTH_LIMIT; depth++) {
		int32_t index = value_at(table, function, indexes, address);
		struct inlined_call call;

		if (index < 0 ||
		    !read_call(table, function,
			       from_offset(tree, (uint64_t)index * call_bytes(table)), &call))
			break;
		frame = frame_at(table, function, address, call.name, call.id);
		frame.inlined = true;
		frame.offset = offset;
		vector_push(frames, frame);
		address = function->start + call.place;
	}
	frame = frame_at(table, function, address, function->name, id_of(table, function));
	frame.offset = offset;
	vector_push(frames, frame);
}

/* Whether the first trees that the functions refer to are found from this address. */
static bool is_function_data(const struct pclntab *table, const struct elf_contents *file,
			     uint64_t address)
{
	size_t checked = 0;

	for (uint64_t i = 0; i < table->function_count && checked < TREES_TO_CHECK; i++) {
		struct go_function function = function_at(table, i);
		uint32_t tree = inlining_tree_of(table, &function);
		struct inlined_call call;
		uint8_t bytes[32];

		if (tree == NO_OFFSET)
			continue;
		if (!elf_read(file, address + tree, bytes, call_bytes(table)) ||
		    !read_call(table, &function, cursor_over(bytes, call_bytes(table)), &call))
			return false;
		checked++;
	}
	return checked;
}

static void load_function_data(struct pclntab *table, const struct elf_contents *file,
			       const uint64_t *module)
{
	size_t word = MODULE_FIRST_FUNCTION_DATA;
	uint64_t size = 0;

	while (word < MODULE_WORDS && !is_function_data(table, file, module[word]))
		word++;
	if (word == MODULE_WORDS)
		return;
	/* Nothing says where it ends. A tree has fewer calls than its function has bytes. */
	for (uint64_t i = 0; i < table->function_count; i++) {
		struct go_function function = function_at(table, i);
		uint32_t tree = inlining_tree_of(table, &function);

		if (tree != NO_OFFSET)
			size = MAX(size, tree + (uint32_t)(function.end - function.start) *
							 call_bytes(table));
	}
	size = MIN(size, MIN(elf_bytes_from(file, module[word]), ELF_TABLE_LIMIT));
	elf_read(file, module[word], buffer_extend(&table->function_data, size), size);
}

static bool load_for_module(struct pclntab *table, const struct elf_contents *file,
			    const uint64_t *module)
{
	uint64_t address = module[MODULE_HEADER];
	uint64_t size = module[MODULE_FUNCTIONS] + module[MODULE_FUNCTIONS + 1] - address;
	struct pclntab_header header;
	struct go_function wrapper;

	if (!elf_read(file, address, &header, sizeof(header)) ||
	    (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) ||
	    address + header.names != module[MODULE_NAMES] ||
	    size > MIN(elf_bytes_from(file, address), ELF_TABLE_LIMIT))
		return false;
	table->bytes = must_malloc(size);
	table->size = size;
	elf_read(file, address, table->bytes, size);

	struct cursor whole = cursor_over(table->bytes, size);

	table->names = from_offset(whole, header.names);
	table->units = from_offset(whole, header.units);
	table->files = from_offset(whole, header.files);
	table->values = from_offset(whole, header.values);
	table->functions = from_offset(whole, header.functions);
	table->function_count = MIN(header.function_count, table->functions.left / 8);
	table->text = module[MODULE_TEXT];
	table->instruction_bytes = header.instruction_bytes;
	table->is_of_1_18 = header.magic == MAGIC_1_18;
	/* The number differs between versions, but this function always has it. */
	if (pclntab_find_named(table, "runtime.deferreturn", &wrapper))
		table->wrapper_id = id_of(table, &wrapper);
	load_function_data(table, file, module);
	return true;
}

/*
 * An external linker may merge the table into another section. The moduledata always points to it,
 * and is known by a slice of names that begins just after the table's header.
 */
bool pclntab_load(struct pclntab *table, const struct elf_contents *file)
{
	GElf_Shdr section;

	if ((!elf_file_section(file->elf, ".go.module", &section) &&
	     !elf_file_section(file->elf, ".noptrdata", &section)) ||
	    section.sh_size > MIN(elf_bytes_from(file, section.sh_addr), MODULE_SECTION_LIMIT))
		return false;

	size_t count = section.sh_size / sizeof(uint64_t);
	scoped_free uint64_t *words = must_reallocarray(NULL, count, sizeof(*words));

	elf_read(file, section.sh_addr, words, count * sizeof(*words));
	elf_relocate(file, section.sh_addr, words, count);
	for (size_t i = 0; i + MODULE_WORDS <= count; i++) {
		const uint64_t *module = &words[i];
		uint64_t header_bytes = module[MODULE_NAMES] - module[MODULE_HEADER];

		if (header_bytes >= sizeof(struct pclntab_header) &&
		    header_bytes < 2 * sizeof(struct pclntab_header) &&
		    module[MODULE_NAMES + 1] == module[MODULE_NAMES + 2] &&
		    load_for_module(table, file, module))
			return true;
	}
	return false;
}

void pclntab_free(struct pclntab *table)
{
	free(table->bytes);
	buffer_free(&table->function_data);
}
