/* Reads and decodes an object's machine code, a block at a time. */
#pragma once

#include "base/map.h"
#include "symbols/code/opcodes.h"
#include "symbols/elf/symbol_table.h"

/*
 * Set the first group of fields and zero the rest. Addresses are those that the object's own tables
 * use.
 */
struct disassembler {
	uint64_t start, end; /* of the segment; nothing outside it is read */
	bool (*read)(void *source, uint64_t address, void *bytes, size_t size);
	void *source;
	struct symbol_table *symbols;

	struct map blocks;
	size_t decoded;	 /* instructions so far, which are limited */
	bool has_failed; /* a read failed, so the answer may be different another time */
};

void disassembler_free(struct disassembler *code);

/* Whether these very bytes, at most CODE_PATTERN_LIMIT, are at the address. */
bool code_matches(struct disassembler *code, uint64_t address, const void *bytes, size_t size);
/* False if there is no instruction there, or too many have been decoded. */
bool code_decode(struct disassembler *code, uint64_t address, struct opcode *opcode);
/* Whether the limit on decoding or on reading has been reached. */
bool code_is_exhausted(const struct disassembler *code);
/* Whether a call ends at the address. The callee is 0 if the call is indirect. */
bool code_follows_call(struct disassembler *code, uint64_t address, uint64_t *callee);
/* The start of the symbol that covers the address, or 0. */
uint64_t code_function_start(struct disassembler *code, uint64_t address);

#define CODE_PATTERN_LIMIT 32
