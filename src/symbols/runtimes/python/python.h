/*
 * CPython keeps its frames on the heap. Each call of its interpreter from native code runs one or
 * more of them, so they are spliced into the native stack at those calls.
 *
 *   versions.c  recognises the interpreter, and has the offsets of each version
 *   objects.h   reads strings, tuples and attributes
 *   code.h      reads code objects, and finds the line of an instruction
 *   python.c    splices, and marks the waits for the GIL and for locks
 *   threads.c   finds the names of threads, and the owners of their locks
 */
#pragma once

#include "symbols/runtimes/object_cache.h"
#include "symbols/runtimes/runtime.h"

/* The fields are offsets, as in struct python_layout. One that a version lacks is 0. */
struct python_version {
	uint32_t minor;
	struct python_layout layout; /* its two addresses are offsets in _PyRuntime */
	uint16_t state_tid;
	uint16_t code_flags, code_first_line, code_names, code_variables, code_qualified_name;
	uint16_t code_bytecode; /* before 3.11, of a pointer to it */
	uint16_t code_exception_table, code_local_count;
	uint16_t frame_value_stack, frame_block_count, frame_blocks;
	uint16_t ascii_bytes, unicode_bytes; /* that come before the characters of a string */
	uint16_t type_cached_keys;
	uint8_t with_opcode; /* enters a `with`; from 3.14, it comes just before that call */
	/* LOAD_ATTR and LOAD_METHOD, and the special forms that they turn into as they run. */
	uint8_t attribute_opcodes[14];
};

struct python_file {
	struct runtime_file base;
	struct python_version version;
	uint64_t runtime; /* the address of _PyRuntime */
};

struct python {
	struct runtime base;
	struct object_cache codes;
	struct map names; /* from a thread's number to a hash of the name that was last reported */
	uint32_t own_pid; /* in its own namespace; 0 until it is needed */
};

static inline const struct python_version *version_of(const struct python *python)
{
	return &((const struct python_file *)python->base.file)->version;
}

struct runtime_file *python_load(const struct elf_contents *file);
struct runtime_layout python_layout(const struct runtime *runtime);
bool python_inspect(struct runtime *runtime);
