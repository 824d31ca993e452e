/* The frames and stacks that records refer to by id. */
#pragma once

#include "base/wire.h"
#include "symbols/stack.h"

/* Those that have been defined so far. All zeroes is none. */
struct definitions {
	struct map frames; /* from an id to a buffer that holds it packed */
	struct map stacks; /* from an id to a reference */
	size_t frame_bytes;
	size_t copied_bytes, allowance; /* of frames, for stacks */
};

/* Returns false if the record is of another kind, or is malformed. */
bool definitions_read(struct definitions *definitions, struct stack_table *stacks,
		      const struct wire_field *record);
void definitions_clear(struct definitions *definitions);
