/* The offsets are those of each version's headers, for 64-bit machines. */
#include "symbols/runtimes/python/python.h"

#define OLDEST_MINOR 9
#define FINAL_RELEASE 0xf0

/* What 3.9 and 3.10 have in common. Each of their frames has a native call to itself. */
#define WITH_FRAME_OBJECTS                                                                         \
	.layout.interpreters = 32, .layout.gil = 352, .layout.interpreter_states = 8,              \
	.layout.state_thread_id = 176, .layout.state_frame = 24, .layout.frame_back = 24,          \
	.layout.frame_code = 32, .layout.code_filename = 104, .layout.code_line_table = 120,       \
	.code_flags = 36, .code_first_line = 40, .code_names = 64, .code_variables = 72,           \
	.code_bytecode = 48, .frame_value_stack = 64, .ascii_bytes = 48, .unicode_bytes = 72,      \
	.with_opcode = 143, .attribute_opcodes = { 106, 160 }

#define FROM_3_11                                                                                  \
	.layout.frame_instruction = 56, .layout.code_filename = 112,                               \
	.layout.code_line_table = 136, .code_flags = 48, .code_names = 32, .code_variables = 96,   \
	.code_qualified_name = 128, .code_exception_table = 40

/* A frame that native code called has another below it, which its owner marks. */
#define FROM_3_12                                                                                  \
	FROM_3_11, .layout.frame_back = 8, .layout.least_entry = 3, .code_first_line = 68,         \
		   .code_local_count = 72, .ascii_bytes = 40, .unicode_bytes = 56,                 \
		   .type_cached_keys = 880

static const struct python_version versions[] = {
	{ .minor = 9,
	  WITH_FRAME_OBJECTS,
	  .layout.frame_instruction = 104,
	  .frame_block_count = 112,
	  .frame_blocks = 120,
	  .layout.frame_locals = 360,
	  .type_cached_keys = 864 },
	{ .minor = 10,
	  WITH_FRAME_OBJECTS,
	  .layout.frame_instruction = 96,
	  .frame_block_count = 104,
	  .frame_blocks = 112,
	  .layout.frame_locals = 352,
	  .type_cached_keys = 872 },
	{ .minor = 11,
	  FROM_3_11,
	  .layout.interpreters = 40,
	  .layout.gil = 360,
	  .layout.interpreter_states = 16,
	  .layout.state_thread_id = 152,
	  .layout.state_frame = 56,
	  .layout.has_cframe = true,
	  .layout.cframe_frame = 8,
	  .layout.frame_back = 48,
	  .layout.frame_code = 32,
	  .layout.frame_entry = 68,
	  .layout.least_entry = 1,
	  .layout.frame_locals = 72,
	  .state_tid = 160,
	  .code_first_line = 72,
	  .code_local_count = 76,
	  .code_bytecode = 184,
	  .ascii_bytes = 48,
	  .unicode_bytes = 72,
	  .type_cached_keys = 872,
	  .with_opcode = 53,
	  .attribute_opcodes = { 39, 40, 41, 42, 43, 56, 57, 58, 59, 62, 63, 106, 160 } },
	{ .minor = 12,
	  FROM_3_12,
	  .layout.interpreters = 40,
	  .layout.interpreter_states = 72,
	  .layout.interpreter_gil = 384,
	  .layout.state_thread_id = 136,
	  .layout.state_frame = 56,
	  .layout.has_cframe = true,
	  .layout.frame_entry = 70,
	  .layout.frame_locals = 72,
	  .state_tid = 144,
	  .code_bytecode = 192,
	  .with_opcode = 53,
	  .attribute_opcodes = { 70, 72, 73, 76, 77, 78, 79, 80, 81, 82, 106 } },
	{ .minor = 13,
	  FROM_3_12,
	  .layout.state_thread_id = 152,
	  .layout.state_frame = 72,
	  .layout.frame_entry = 70,
	  .layout.frame_locals = 72,
	  .state_tid = 160,
	  .code_bytecode = 200,
	  .with_opcode = 2,
	  .attribute_opcodes = { 82, 191, 192, 193, 194, 195, 196, 197, 198, 199, 200, 201, 202 } },
	{ .minor = 14,
	  FROM_3_12,
	  .layout.state_thread_id = 152,
	  .layout.state_frame = 72,
	  .layout.frame_entry = 74,
	  .layout.frame_locals = 80,
	  .state_tid = 160,
	  .code_bytecode = 208,
	  .with_opcode = 95,
	  .attribute_opcodes = { 80, 177, 178, 179, 180, 181, 182, 183, 184, 185, 186, 187, 188,
				 189 } },
};

/* Indexes of the words in _Py_DebugOffsets, with which _PyRuntime begins from 3.13. */
enum debug_word {
	DEBUG_IS_FREE_THREADED = 2,
	DEBUG_INTERPRETERS = 5,
	DEBUG_INTERPRETER_NEXT = 8,
	DEBUG_INTERPRETER_STATES = 9,
	DEBUG_GIL_IN_3_13 = 14,
	DEBUG_GIL = 15,
	DEBUG_WORDS,
};

/* As in sys.hexversion. Before 3.11 no variable has it, but each version added functions. */
static uint32_t read_hex_version(const struct elf_contents *file)
{
	uint32_t version;

	if (elf_read(file, elf_find_export(file, "Py_Version").address, &version,
		     sizeof(version)) &&
	    version >> 24 == 3)
		return version;
	if (elf_find_export(file, "PyIter_Send").address)
		return 0x030a0000 | FINAL_RELEASE;
	return elf_find_export(file, "PyFrame_GetBack").address ? 0x03090000 | FINAL_RELEASE : 0;
}

/* The large structures may change within a version, so these are taken from the file. */
static bool read_debug_offsets(struct python_file *python, const struct elf_contents *file)
{
	struct python_layout *layout = &python->version.layout;
	uint64_t words[DEBUG_WORDS];

	if (!elf_read(file, python->runtime, words, sizeof(words)) ||
	    memcmp(words, "xdebugpy", sizeof(*words)) != 0 || words[DEBUG_IS_FREE_THREADED])
		return false;
	layout->interpreters = words[DEBUG_INTERPRETERS];
	layout->interpreter_next = (uint16_t)words[DEBUG_INTERPRETER_NEXT];
	layout->interpreter_states = (uint16_t)words[DEBUG_INTERPRETER_STATES];
	layout->interpreter_gil =
		(uint16_t)words[python->version.minor == 13 ? DEBUG_GIL_IN_3_13 : DEBUG_GIL];
	return true;
}

struct runtime_file *python_load(const struct elf_contents *file)
{
	uint64_t runtime = elf_find_export(file, "_PyRuntime").address;

	if (!runtime || !elf_find_export(file, "_PyEval_EvalFrameDefault").address)
		return NULL;

	struct python_file *python = must_zalloc(sizeof(*python));
	uint32_t version = read_hex_version(file), minor = version >> 16 & 0xff;
	char **unknown = &python->base.unknown_version;

	python->runtime = runtime;
	if (!version) {
		*unknown = must_strdup("a Python from before 3.9");
	} else if (minor - OLDEST_MINOR >= ARRAY_SIZE(versions)) {
		*unknown = must_asprintf("Python 3.%u", minor);
	} else if ((version & FINAL_RELEASE) != FINAL_RELEASE) {
		*unknown = must_asprintf("a pre-release of Python 3.%u", minor);
	} else {
		python->version = versions[minor - OLDEST_MINOR];
		if (minor >= 13 && !read_debug_offsets(python, file))
			*unknown = must_asprintf("free-threaded Python 3.%u", minor);
	}
	return &python->base;
}

struct runtime_layout python_layout(const struct runtime *runtime)
{
	const struct python_file *file = (const struct python_file *)runtime->file;
	struct runtime_layout layout = { .kind = LAYOUT_OF_PYTHON, .python = file->version.layout };

	layout.python.interpreters += runtime->bias + file->runtime;
	if (layout.python.gil)
		layout.python.gil += runtime->bias + file->runtime;
	return layout;
}
