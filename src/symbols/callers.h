/*
 * Picks the frames of a stack that best say where its thread was. All of these accept a NULL stack,
 * and the frames that they return last as long as the stack.
 */
#pragma once

#include "symbols/stack.h"

/*
 * The innermost function of the program's own, which is outside the libraries and locks that the
 * reason rules name. Failing that, the innermost user frame, or NULL if there is none. In a stack
 * that has a runtime's frames, only those count, and a dependency's comes before the standard
 * library's.
 */
const struct frame *stack_application_frame(const struct stack *stack);
/*
 * The innermost frame outside the locking code, be that the kernel's or a program's. NULL if the
 * stack is empty.
 */
const struct frame *stack_lock_caller(const struct stack *stack);

/* Whether libc made the system call for a purpose of its own, and not through syscall(). */
bool stack_waits_in_libc(const struct stack *stack);

/* A place is a stack summed up in one or two function names. */
enum place_kind {
	PLACE_OF_WAIT,	  /* the program's function and the kernel's innermost */
	PLACE_OF_WAKE_UP, /* the same, but past the kernel's functions for waking a task */
	PLACE_IN_PROGRAM, /* a wait, with the kernel's function only if there is no other */
	PLACE_OF_RELEASE, /* the same for a wake-up */
};

/* Appends "program's function > kernel's function". Returns false if the stack has neither. */
bool stack_describe_place(const struct stack *stack, enum place_kind kind, struct buffer *out);
/* The same for a sentence, which has no room for template arguments. */
bool stack_say_place(const struct stack *stack, enum place_kind kind, struct buffer *out);

/*
 * For a sentence, appends " in f" for one of the stack's frames, or " under g" if only a caller has
 * a name. Returns false if no name would help. The frame may be NULL.
 */
bool stack_say_function(const struct stack *stack, const struct frame *frame, struct buffer *out);

/* Appends " at pricing.py:17", if the frame, which may be NULL, has a line. */
void frame_say_line(const struct frame *frame, struct buffer *out);

/*
 * Appends " under g and h" for the program's nearest callers, in a stack that has a runtime's
 * frames. The lock that a thread holds was often taken by one of those. If it is known which
 * function took it, only that is named.
 */
void stack_say_callers(const struct stack *stack, struct buffer *out);

/* The rest is for stacks of running threads. These two return NULL for an empty one. */

/* The function that was running, be it the kernel's or a library's. It is no inlined one. */
const struct frame *stack_innermost_function(const struct stack *stack);
/* The program's own function that was running or had called that, if there is one. */
const struct frame *stack_running_function(const struct stack *stack);
/* It is neither in a library, nor inlined from the headers of one. */
bool frame_is_programs_own(const struct frame *frame);
/* The innermost call of the program's own that is inlined in one of the stack's frames, or NULL. */
const struct frame *stack_inlined_in(const struct stack *stack, const struct frame *function);
/* Appends its name, and if that is only an offset, "under" the nearest caller that has one. */
void stack_name_function(const struct stack *stack, const struct frame *function,
			 struct buffer *out);
