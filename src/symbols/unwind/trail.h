/*
 * A *trail* lists the words on which one unwinding depended: the return addresses, and each value
 * from which it found a frame. Another stack with the same program counter, stack pointer and
 * words, in the same address space, unwinds to the same frames.
 */
#pragma once

#include "symbols/elf/cfi_row.h"

#define TRAIL_LIMIT 96

/* A word of the stack, or below REGISTER_COUNT, one of the registers that the unwinding began with.
 */
struct trail_word {
	uint64_t place, value;
};

struct trail {
	uint32_t count;
	bool is_broken;			 /* a step depended on more than it lists */
	uint64_t places[REGISTER_COUNT]; /* from which the present frame's registers came */
	struct trail_word words[TRAIL_LIMIT];
};

void trail_begin(struct trail *trail);
/* Notes a step by a plain row, from the callee's registers to the caller's. */
void trail_add_step(struct trail *trail, const struct cfi_row *row, const struct registers *callee,
		    const struct registers *caller);
bool trail_words_match(const struct trail_word *words, uint32_t count,
		       const struct registers *registers, const struct stack_copy *stack);
