/* Walks a copied user stack, by call-frame information or else by frame pointers. */
#pragma once

#include "symbols/machine.h"
#include "symbols/space.h"

struct user_context {
	uint32_t pid, tid;
	const uint64_t *pt_regs;
	struct stack_copy stack;
	uint64_t start_stack;
	uint64_t time_ns;
};

/* Packs the frames, and returns whether they reach the thread's entry. `space` may be NULL. */
bool unwind(struct objects *objects, struct space *space, const struct user_context *context,
	    struct buffer *packed);
