/* Says in which of a program's own functions some running time went. */
#pragma once

#include "symbols/stack.h"

/* All zeroes is empty. */
struct function_poll {
	bool gives_lines; /* a function is named with its busiest line */
	struct map functions, inlined, lines;
	uint64_t total_ns, samples;
};

/* The stack may be a handle or NULL, and is borrowed until the poll is cleared. */
void function_poll_add(struct function_poll *poll, struct stack *stack, uint64_t total_ns,
		       uint64_t samples);
/*
 * Appends "checksum (80% of samples) and parse (15%)", or only the name if one function has nearly
 * all. Returns false if the samples are too few to tell.
 */
bool function_poll_describe(const struct function_poll *poll, struct buffer *out);
/* Appends only the name of the function that has most of the time. Returns false if none has. */
bool function_poll_name_main(const struct function_poll *poll, struct buffer *out);
/* The heaviest of the stacks that were added in the first of those functions, or NULL. */
struct stack *function_poll_stack(const struct function_poll *poll);
void function_poll_clear(struct function_poll *poll);
