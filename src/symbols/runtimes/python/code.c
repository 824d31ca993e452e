/* Reads code objects, and decodes the tables in them. */
#include "symbols/runtimes/python/code.h"

#include "symbols/runtimes/python/objects.h"

#define UNIT_BYTES 2 /* an opcode and its argument */
#define BYTECODE_LIMIT (1 << 20)
#define IS_COROUTINE 0x80
#define IS_ASYNC_GENERATOR 0x200
#define CALL_UNITS_LIMIT 64 /* from the loading of a method to its call */

uint64_t python_check_of(struct python *python, uint64_t code)
{
	const struct python_layout *layout = &version_of(python)->layout;
	struct remote *remote = &python->base.remote;
	uint64_t name = remote_u64(remote, code + layout->code_filename + sizeof(uint64_t));

	return heap_check(remote_u64(remote, code + layout->code_filename),
			  name + remote_u64(remote, name + PYTHON_STRING_HASH),
			  remote_u64(remote, code + layout->code_line_table));
}

/*
 * A freed object may keep its pointers, to strings that are others by now. But its count of
 * references is 0, or has become the allocator's link to another block. From 3.14, flags are in the
 * top two bytes.
 */
static bool is_alive(uint64_t references)
{
	return (uint32_t)references && !(uint16_t)(references >> 32);
}

static bool is_function(const struct code *code, const char *file, const char *name)
{
	return ends_with(buffer_text(&code->name), name) &&
	       ends_with(buffer_text(&code->file), file);
}

static int64_t read_code(void *context, const uint64_t *key, void *entry)
{
	struct python *python = context;
	const struct python_version *version = version_of(python);
	struct remote *remote = &python->base.remote;
	struct code *code = entry;
	scoped_buffer struct buffer plain_name = { 0 };
	uint64_t address = code->address = key[0];
	uint64_t file = address + version->layout.code_filename;
	uint64_t name = version->code_qualified_name ? address + version->code_qualified_name
						     : file + sizeof(uint64_t);

	if (!is_alive(remote_u64(remote, address)) || python_check_of(python, address) != key[1] ||
	    !python_read_string(python, remote_u64(remote, name), &code->name) ||
	    !python_read_string(python, remote_u64(remote, file), &code->file) ||
	    !python_read_bytes(python,
			       remote_u64(remote, address + version->layout.code_line_table),
			       &code->line_table) ||
	    !python_read_string(python, remote_u64(remote, file + sizeof(uint64_t)), &plain_name) ||
	    !code->name.size || !ends_with(code->name.bytes, buffer_text(&plain_name)))
		return -1;

	code->first_line = remote_u32(remote, address + version->code_first_line);
	code->is_callback = (remote_u32(remote, address + version->code_flags) &
			     (IS_COROUTINE | IS_ASYNC_GENERATOR)) ||
			    is_function(code, "asyncio/events.py", "_run");
	code->is_loop = is_function(code, "asyncio/base_events.py", "_run_once");
	return (int64_t)(code->name.capacity + code->file.capacity + code->line_table.capacity);
}

static void free_code(void *entry)
{
	struct code *code = entry;

	buffer_free(&code->name);
	buffer_free(&code->file);
	buffer_free(&code->line_table);
	buffer_free(&code->bytecode);
}

const struct object_type code_type = { .size = sizeof(struct code),
				       .read = read_code,
				       .free = free_code };

struct code *python_code_of(struct python *python, const struct heap_frame *frame, int32_t *offset)
{
	const struct python_version *version = version_of(python);

	/* 3.9 has an offset, 3.10 a count of units, and the rest a pointer. */
	if (version->minor >= 11)
		*offset = (int32_t)(frame->place -
				    (uint32_t)(frame->function + version->code_bytecode));
	else
		*offset = (int32_t)(frame->place * (version->minor == 10 ? UNIT_BYTES : 1));
	return object_cache_get(&python->codes, &code_type, &python->base.remote, python,
				(uint64_t[]){ frame->function, frame->check });
}

/* Pairs of a step in the bytecode and one in lines. The line changes after the first step. */
static uint32_t line_in_3_9(struct cursor table, uint32_t line, int32_t offset)
{
	for (int32_t end = 0; table.left >= 2;) {
		end += cursor_u8(&table);
		if (end > offset)
			break;
		line += (uint32_t)(int8_t)cursor_u8(&table);
	}
	return line;
}

/* The same pairs, but the line changes before it. -128 marks code that has no line. */
static uint32_t line_in_3_10(struct cursor table, uint32_t line, int32_t offset)
{
	for (int32_t end = 0; table.left >= 2 && end <= offset;) {
		end += cursor_u8(&table);

		int8_t step = (int8_t)cursor_u8(&table);

		if (step != INT8_MIN)
			line += (uint32_t)step;
	}
	return line;
}

/* Six bits at a time, the lowest first, with the sign in the lowest of all. */
static uint32_t read_line_step(struct cursor *table)
{
	uint32_t value = 0;

	for (uint32_t shift = 0, byte = 0x40; (byte & 0x40) && shift < 32; shift += 6) {
		byte = cursor_u8(table);
		value |= (byte & 0x3f) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* An entry begins with a byte that has its top bit set, its form, and its length in units. */
static uint32_t line_from_3_11(struct cursor table, uint32_t line, int32_t offset)
{
	enum {
		FIRST_ONE_LINE_FORM = 10,
		NO_COLUMN_FORM = 13,
		LONG_FORM = 14
	};

	for (int32_t end = 0; table.left && end <= offset;) {
		uint8_t head = cursor_u8(&table);
		uint32_t form = head >> 3 & 0xf;

		end += ((head & 7) + 1) * UNIT_BYTES;
		if (form == NO_COLUMN_FORM || form == LONG_FORM)
			line += read_line_step(&table);
		else if (form >= FIRST_ONE_LINE_FORM && form < NO_COLUMN_FORM)
			line += form - FIRST_ONE_LINE_FORM;
		while (table.left && !(*table.next & 0x80))
			cursor_u8(&table);
	}
	return line;
}

static uint32_t decode_line(const struct python *python, const struct code *code, int32_t offset)
{
	struct cursor table = cursor_over(code->line_table.bytes, code->line_table.size);
	uint32_t minor = version_of(python)->minor;

	if (minor == 9)
		return line_in_3_9(table, code->first_line, offset);
	if (minor == 10)
		return line_in_3_10(table, code->first_line, offset);
	return line_from_3_11(table, code->first_line, offset);
}

uint32_t code_line(const struct python *python, struct code *code, int32_t offset)
{
	if (!code->known_line || offset != code->known_offset) {
		code->known_offset = offset;
		code->known_line = decode_line(python, code, offset);
	}
	return code->known_line;
}

static void read_bytecode(struct python *python, struct code *code)
{
	const struct python_version *version = version_of(python);
	struct remote *remote = &python->base.remote;
	uint64_t bytecode = code->address + version->code_bytecode;
	uint64_t names = remote_u64(remote, code->address + version->code_names);

	code->has_bytecode = true;
	code->acquire_index = python_find_string(python, names, "acquire");
	code->enter_index = python_find_string(python, names, "__enter__");
	if (version->minor < 11)
		python_read_bytes(python, remote_u64(remote, bytecode), &code->bytecode);
	else
		remote_append(remote, bytecode,
			      remote_u64(remote, code->address + OBJECT_LENGTH) * UNIT_BYTES,
			      BYTECODE_LIMIT, &code->bytecode);
	object_cache_charge(&python->codes, &code->cached, code->bytecode.capacity);
}

static bool loads_attribute(const struct python_version *version, uint8_t opcode)
{
	return opcode &&
	       memchr(version->attribute_opcodes, opcode, sizeof(version->attribute_opcodes));
}

/*
 * From 3.11 an instruction is followed by its caches, which may hold anything. But one that loads
 * an attribute has its own place in the source, and so begins an entry of the table of lines.
 */
static bool may_be_instruction(const struct python *python, const struct code *code, int32_t offset)
{
	struct cursor table = cursor_over(code->line_table.bytes, code->line_table.size);
	int32_t start = 0;

	if (version_of(python)->minor < 11)
		return true;
	while (table.left && start < offset) {
		uint8_t byte = cursor_u8(&table);

		if (byte & 0x80)
			start += ((byte & 7) + 1) * UNIT_BYTES;
	}
	return start == offset;
}

/* The argument is the name's index. From 3.12 it has a flag below. A large one takes two units. */
static bool line_loads_name(const struct python *python, const struct code *code, int32_t offset,
			    int32_t index)
{
	const struct python_version *version = version_of(python);
	struct cursor bytecode = cursor_over(code->bytecode.bytes, code->bytecode.size);
	uint32_t line = decode_line(python, code, offset);
	uint32_t shift = version->minor >= 12, largest = 0xffU >> shift;
	int32_t prefix_bytes = (uint32_t)index > largest ? UNIT_BYTES : 0;

	for (int32_t at = offset - UNIT_BYTES;
	     index >= 0 && at >= 0 && offset - at <= CALL_UNITS_LIMIT * UNIT_BYTES;
	     at -= UNIT_BYTES) {
		uint8_t opcode = (uint8_t)cursor_peek(&bytecode, (size_t)at, 1);
		uint32_t argument = (uint32_t)cursor_peek(&bytecode, (size_t)at + 1, 1);

		if (loads_attribute(version, opcode) &&
		    argument >> shift == ((uint32_t)index & largest) &&
		    may_be_instruction(python, code, at - prefix_bytes) &&
		    decode_line(python, code, at) == line)
			return true;
	}
	return false;
}

bool code_awaits_event(const struct code *code)
{
	const char *file = buffer_text(&code->file), *name = buffer_text(&code->name);

	if (ends_with(file, "/threading.py"))
		return ends_with(name, "wait") || ends_with(name, "_wait_for_tstate_lock") ||
		       ends_with(name, "_shutdown");
	return strstr(file, "/multiprocessing/") || strstr(file, "/gevent/");
}

bool code_takes_lock(struct python *python, struct code *code, int32_t offset)
{
	const struct python_version *version = version_of(python);

	if (offset < 0 || code_awaits_event(code))
		return false;
	if (!code->has_bytecode)
		read_bytecode(python, code);

	struct cursor bytecode = cursor_over(code->bytecode.bytes, code->bytecode.size);
	size_t with_offset = (size_t)offset - (version->minor >= 14 ? UNIT_BYTES : 0);

	return cursor_peek(&bytecode, with_offset, 1) == version->with_opcode ||
	       line_loads_name(python, code, offset, code->acquire_index) ||
	       line_loads_name(python, code, offset, code->enter_index);
}

/* Six bits at a time, the highest first. */
static uint32_t read_table_number(struct cursor *table)
{
	uint32_t value = 0;

	for (uint32_t byte = 0x40; byte & 0x40;) {
		byte = cursor_u8(table);
		value = value << 6 | (byte & 0x3f);
	}
	return value;
}

uint32_t code_kept_depth(struct python *python, const struct code *code, int32_t offset)
{
	uint64_t address = code->address + version_of(python)->code_exception_table;
	scoped_buffer struct buffer bytes = { 0 };

	python_read_bytes(python, remote_u64(&python->base.remote, address), &bytes);
	for (struct cursor table = cursor_over(bytes.bytes, bytes.size); table.left;) {
		uint32_t start = read_table_number(&table), length = read_table_number(&table);

		read_table_number(&table); /* the handler */

		uint32_t depth = read_table_number(&table) >> 1;

		if ((uint32_t)offset / UNIT_BYTES - start < length)
			return depth;
	}
	return 0;
}
