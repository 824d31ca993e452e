/* Reads the variables whose names begin with v8dbg_, and supplies what those leave out. */
#include "symbols/runtimes/v8/v8.h"

#define PREFIX "v8dbg_"
#define VERSION_SYMBOL "_ZN2v88internal7Version6major_E"
#define SIZES_SYMBOL "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"
#define OLDEST_MAJOR 11 /* Node 20's */
#define NEWEST_MAJOR 14

#define AT(member) offsetof(struct v8_constants, member)

/* The names end with a C++ type, which changes, so these are their beginnings. */
static const struct {
	const char *name;
	size_t member;
} wanted[] = {
	{ "class_JSFunction__shared__", AT(function_shared) },
	{ "class_SharedFunctionInfo__name_or_scope_info__", AT(shared_name) },
	{ "class_SharedFunctionInfo__script_", AT(shared_script) },
	{ "class_Script__name__", AT(script_name) },
	{ "class_Script__source__", AT(script_source) },
	{ "scopeinfo_idx_first_vars", AT(scope_variables) },
	{ "class_BytecodeArray__data__", AT(bytecode_start) },
	{ "class_InstructionStream__instruction_start__", AT(stream_instructions) },
	{ "class_Code__instruction_size__", AT(code_size) },
	{ "DeoptimizationDataLiteralArrayIndex", AT(literals_index) },
	{ "DeoptimizationDataInliningPositionsIndex", AT(inlining_index) },
	{ "DeoptimizationDataSharedFunctionInfo", AT(owner_index) },
	{ "DeoptimizationDataWrappedSharedFunctionInfoIndex", AT(owner_index) },
	{ "type_SharedFunctionInfo__", AT(type_of_shared) },
	{ "type_SharedFunctionInfoWrapper__", AT(type_of_wrapper) },
	{ "type_ScopeInfo__", AT(type_of_scope) },
	{ "type_Script__", AT(type_of_script) },
	{ "type_BytecodeArray__", AT(type_of_bytecode) },
	{ "type_InstructionStream__", AT(type_of_stream) },
	{ "type_Code__", AT(type_of_code) },
};

struct search {
	const struct elf_contents *file;
	struct v8_constants *constants;
};

static void read_bytecode_sizes(const struct search *search, struct elf_symbol symbol)
{
	size_t count = symbol.size / ARRAY_SIZE(search->constants->bytecode_sizes);

	for (size_t scale = 0;
	     scale < ARRAY_SIZE(search->constants->bytecode_sizes) && count <= BYTECODE_LIMIT;
	     scale++)
		elf_read(search->file, symbol.address + scale * count,
			 search->constants->bytecode_sizes[scale], count);
}

static bool see_symbol(void *context, const char *name, struct elf_symbol symbol)
{
	const struct search *search = context;

	if (!strcmp(name, VERSION_SYMBOL))
		elf_read(search->file, symbol.address, &search->constants->major, sizeof(uint32_t));
	if (!strcmp(name, SIZES_SYMBOL))
		read_bytecode_sizes(search, symbol);
	for (size_t i = 0; starts_with(name, PREFIX) && i < ARRAY_SIZE(wanted); i++) {
		if (starts_with(name + strlen(PREFIX), wanted[i].name))
			elf_read(search->file, symbol.address,
				 (uint8_t *)search->constants + wanted[i].member, sizeof(uint32_t));
	}
	return true;
}

/* With compressed pointers, as in Electron, a script's source would be at offset 4. */
static bool are_known(const struct v8_constants *constants)
{
	return constants->major >= OLDEST_MAJOR && constants->major <= NEWEST_MAJOR &&
	       constants->script_source == sizeof(uint64_t) && constants->function_shared &&
	       constants->shared_name && constants->shared_script && constants->type_of_shared &&
	       constants->type_of_scope && constants->type_of_stream;
}

struct runtime_file *v8_load(const struct elf_contents *file)
{
	if (!elf_find_export(file, PREFIX "off_fp_function").address)
		return NULL;

	struct v8_file *v8 = must_zalloc(sizeof(*v8));
	struct v8_constants *constants = &v8->constants;

	elf_visit_symbols(file, true, see_symbol, &(struct search){ file, constants });
	if (!are_known(constants))
		v8->base.unknown_version =
			constants->major && constants->major < OLDEST_MAJOR
				? must_strdup("a Node from before 20")
				: must_asprintf("the Node with V8 %u", constants->major);

	/*
	 * A Code begins with its deoptimization_data and its position_table. In Node 20 its
	 * relocation_info comes before them, and its instruction_size is not exported.
	 */
	bool has_relocations = !constants->code_size;

	constants->code_data = has_relocations ? 16 : 8;
	constants->code_positions = has_relocations ? 24 : 16;
	if (has_relocations)
		constants->code_size = 56;
	/* A BytecodeArray's source_position_table. */
	constants->bytecode_positions = constants->major < 12 ? 32 : 24;
	return &v8->base;
}
