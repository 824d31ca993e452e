/* Evaluates the DWARF expressions of call frame information. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/unwind/arch.h"

struct expression_context {
	const struct registers *registers;
	const struct stack_copy *stack;
	uint64_t cfa; /* the canonical frame address */
};

/*
 * Returns false for an unknown operation, or memory outside the copy. `is_value` tells a value
 * from the address at which it is stored.
 */
bool expression_evaluate(const struct expression_context *context, const Dwarf_Op *operations,
			 size_t count, uint64_t *result, bool *is_value);
