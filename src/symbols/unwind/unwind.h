/* Walks a copied user stack, by call-frame information or else as no_rules.h describes. */
#pragma once

#include "symbols/process/address_space.h"
#include "symbols/unwind/machine.h"

/*
 * A user stack is registers and a copy to unwind, or a chain that
 * the kernel has walked, or none.
 */
struct user_context {
	uint32_t pid, tid;
	const struct registers *registers;
	bool is_native; /* of the kind of code that pxtop can unwind */
	struct stack_copy stack;
	const uint64_t *chain;
	uint32_t chain_length;
	uint64_t start_stack; /* 0 if it is not known */
	uint64_t time_ns;
	bool keeps_addresses;
};

/* Packs the frames, and returns whether they reach, with no gap, the thread's entry. `space` may be
 * NULL. */
bool unwind(struct objects *objects, struct space *space, const struct user_context *context,
	    struct buffer *packed);
