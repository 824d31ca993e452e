/* Picks from a stack the frames that say most. All of these accept NULL. */
#pragma once

#include "symbols/stack.h"

/*
 * The innermost function of the program's own: outside the libraries and locks that the rules
 * name. Failing that, any user frame; or else NULL.
 */
const struct frame *stack_application_frame(const struct stack *stack);
/* The first frame outside the locking code, the kernel's or a program's. NULL if it is empty. */
const struct frame *stack_lock_caller(const struct stack *stack);

/* Whether libc made the system call for a purpose of its own, and not through syscall(). */
bool stack_waits_in_libc(const struct stack *stack);

enum place_kind {
	PLACE_OF_WAIT,
	PLACE_OF_WAKE_UP, /* which leaves out the kernel's means of waking a task */
	PLACE_IN_PROGRAM, /* a wait, with the kernel's function only if there is no other */
	PLACE_OF_RELEASE, /* the same for a wake-up */
};

/* Appends "program's function > kernel's function". Returns false if the stack has neither. */
bool stack_describe_place(const struct stack *stack, enum place_kind kind, struct buffer *out);
