/*
 * Follows every path through machine code from one address, without running it, and tracks each
 * register in terms of the registers and the memory at that address. Calls are stepped over.
 *
 * A call may never return, and then what follows it is unrelated code. So paths that have stepped
 * over fewer calls, which are the surer ones, come first.
 */
#pragma once

#include "symbols/code/disassembler.h"

#define SLOT_LIMIT 24

enum term_kind {
	TERM_UNKNOWN,
	TERM_SUM,    /* base + offset */
	TERM_LOADED, /* *(base + offset) */
};

/* A value, in terms of the registers and the memory where a path began. */
struct term {
	uint8_t kind; /* enum term_kind */
	uint8_t base; /* a DWARF number */
	int32_t offset;
};

/* A word of memory to which the path has saved a register. */
struct save_slot {
	struct term address, content;
};

/* A path, as it is just before the instruction at `address`. */
struct code_path {
	uint64_t address;
	struct term registers[REGISTER_COUNT];
	struct save_slot slots[SLOT_LIMIT];
	uint32_t slot_count;
	uint32_t calls;
	/* Of the calls that it has stepped over, the one with the highest stack pointer. */
	struct term shallowest_call;
	uint64_t shallowest_callee; /* 0 if the call is indirect */
};

struct code_paths {
	struct disassembler *code;
	VECTOR(struct code_path) sure, after_call;
	struct map visits;
	/* What paths_next() has arrived at. */
	struct code_path path;
	struct opcode opcode;
	bool has_path;
	bool is_incomplete; /* a path led to code that could not be decoded */
};

/* With `is_return`, the paths begin by stepping over the call that ends at the address. */
void paths_begin(struct code_paths *paths, struct disassembler *code, uint64_t address,
		 bool is_return);
/* Moves to the next instruction of any path. Returns false when there is none. */
bool paths_next(struct code_paths *paths);
/* Goes no further along the present path. */
void paths_abandon(struct code_paths *paths);
void paths_free(struct code_paths *paths);

/* Takes a register off the stack, as a return does on x86-64. */
void path_pop(struct code_path *path, int reg);

/* An offset that is out of all reason gives an unknown term. */
struct term term_of(enum term_kind kind, int base, int64_t offset);
bool terms_equal(struct term a, struct term b);
