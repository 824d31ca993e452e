/*
 * Picks the source line to show for an access. The instruction of `counter++` on a std::atomic is
 * at a line of atomic_base.h, like that of every other. The line that tells them apart, and that
 * the user can change, is the one that made the call.
 */
#pragma once

#include "symbols/stack.h"

/*
 * The innermost frame of code that is neither a library's nor an atomic helper. If there is none,
 * or it has no line, it is the innermost of all. NULL if there is no frame of code, or no stack.
 */
const struct frame *stack_own_source(const struct stack *stack);
