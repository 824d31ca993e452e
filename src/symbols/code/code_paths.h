/*
 * Symbolic execution: follows every path through machine code from one address, and tracks each
 * register in terms of the registers and the memory at that address. Calls are stepped over.
 *
 * A call may never return, and then what follows it is unrelated code. So paths that have stepped
 * over fewer calls, which are more likely to be real, come first.
 */
#pragma once

#include "symbols/code/disassembler.h"

#define SLOT_LIMIT 24

enum symbolic_kind {
	VALUE_UNKNOWN,
	VALUE_SUM,    /* base + offset */
	VALUE_LOADED, /* *(base + offset) */
};

/* A value, in terms of the registers and the memory where a path began. */
struct symbolic_value {
	uint8_t kind; /* enum symbolic_kind */
	uint8_t base; /* a DWARF number */
	int32_t offset;
};

/* A word of memory to which the path has saved a register. */
struct save_slot {
	struct symbolic_value address, content;
};

/* A path, as it is just before the instruction at `address`. */
struct code_path {
	uint64_t address;
	struct symbolic_value registers[REGISTER_COUNT];
	struct save_slot slots[SLOT_LIMIT];
	uint32_t slot_count;
	uint32_t calls; /* how many it has stepped over */
	/* The highest stack pointer at any of those calls. */
	struct symbolic_value shallowest_call;
	uint64_t shallowest_callee; /* 0 if the call is indirect */
};

struct code_paths {
	struct disassembler *code;
	/* Paths yet to be followed. Those that made one more call wait for the rest. */
	VECTOR(struct code_path) pending, after_call;
	struct map visits; /* by address */
	/* What paths_next() has arrived at. */
	struct code_path path;
	struct opcode opcode;
	bool has_path;
	bool is_incomplete; /* a path led to code that could not be decoded */
};

/*
 * From a return address, the paths begin by stepping over the call that ends there. End with
 * paths_free().
 */
void paths_begin(struct code_paths *paths, struct disassembler *code, uint64_t address,
		 bool is_return_address);
/* Moves to the next instruction of any path. Returns false when there is none. */
bool paths_next(struct code_paths *paths);
/* Goes no further along the present path. */
void paths_abandon(struct code_paths *paths);
void paths_free(struct code_paths *paths);

/* Takes a register off the stack, as a return does on x86-64. */
void path_pop(struct code_path *path, int reg);

/* An offset that does not fit 32 bits gives an unknown value. */
struct symbolic_value symbolic_value_of(enum symbolic_kind kind, int base, int64_t offset);
bool symbolic_values_equal(struct symbolic_value a, struct symbolic_value b);

/* Whether the value is the initial stack pointer plus a constant. */
static inline bool is_on_stack(struct symbolic_value value)
{
	return value.kind == VALUE_SUM && value.base == REGISTER_STACK;
}
