/*
 * V8's frames are on the thread's own stack, and always have a frame pointer. One of JavaScript has
 * its closure in a fixed slot, from which BPF has taken the function's SharedFunctionInfo.
 *
 *   constants.c  reads the offsets that Node exports for debuggers
 *   objects.h    reads strings and arrays
 *   functions.h  names a function, and finds the line of a position in its script
 *   code.h       finds the position of an instruction, and the calls that are inlined there
 *   v8.c         steps from frame to frame, and finds each thread's event loop
 */
#pragma once

#include "symbols/runtimes/object_cache.h"
#include "symbols/runtimes/runtime.h"

#define BYTECODE_LIMIT 256

/* Those that begin with a class are offsets. */
struct v8_constants {
	uint32_t major; /* V8's version */
	uint32_t function_shared, shared_name, shared_script;
	uint32_t script_name, script_source, scope_variables;
	uint32_t bytecode_start, bytecode_positions;
	uint32_t stream_instructions, code_data, code_positions, code_size;
	uint32_t literals_index, inlining_index, owner_index; /* in the data of optimised code */
	uint32_t type_of_shared, type_of_wrapper, type_of_scope, type_of_script;
	uint32_t type_of_bytecode, type_of_stream, type_of_code;
	/* Of each bytecode: alone, after the prefix Wide, and after ExtraWide. 0 if not known. */
	uint8_t bytecode_sizes[3][BYTECODE_LIMIT];
};

struct v8_file {
	struct runtime_file base;
	struct v8_constants constants;
};

struct v8 {
	struct runtime base;
	struct object_cache functions, scripts, codes, bytecodes;
	struct map code_hints; /* from a short range of code to a struct code_hint */
	uint64_t stream_map;   /* the first word of every InstructionStream; 0 until one is found */
	/* As they were in the outermost uv_run() of the present stack. */
	struct registers loop_registers;
};

static inline const struct v8_constants *constants_of(const struct v8 *v8)
{
	return &((const struct v8_file *)v8->base.file)->constants;
}

struct runtime_file *v8_load(const struct elf_contents *file);
