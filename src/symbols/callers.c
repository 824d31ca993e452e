/* Picks from a stack the frames that say most. */
#include "symbols/callers.h"

#include <string.h>

#include "base/text.h"

/* The first frame outside the function that tells what kind of futex this is; 0 if there is none.
 */
static uint32_t past_futex_function(const struct stack *stack)
{
	const struct reason_rule *kernel = stack->rules.any_wait, *rule = stack->rules.futex_wait;

	if (!rule || !kernel || kernel->reason != REASON_FUTEX)
		return 0;
	for (uint32_t i = 0; i < stack->count; i++) {
		if (stack->frames[i]->rules.futex_wait == rule)
			return i + 1;
	}
	return 0;
}

const struct frame *stack_application_frame(const struct stack *stack)
{
	const struct frame *found = NULL, *first_user = NULL;
	uint32_t first_candidate = stack ? past_futex_function(stack) : 0;

	for (uint32_t i = 0; stack && i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->kernel || frame->inlined)
			continue;
		first_user = first_user ? first_user : frame;

		/* A caller with no offset left by a tail call, and so has no place to show. */
		bool has_place = frame == first_user || frame->offset;

		if (frame->rules.any_wait && frame->rules.any_wait->reason == REASON_LOCK)
			found = NULL;
		else if (!found && !frame->is_library && has_place && i >= first_candidate)
			found = frame;
	}
	return found ? found : first_user;
}

const struct frame *stack_lock_caller(const struct stack *stack)
{
	if (!stack || !stack->count)
		return NULL;
	if (!stack->frames[stack->count - 1]->kernel && stack_application_frame(stack))
		return stack_application_frame(stack);
	for (uint32_t i = 0; i < stack->count; i++) {
		if (!stack->frames[i]->locking)
			return stack->frames[i];
	}
	return stack->frames[stack->count - 1];
}

bool stack_waits_in_libc(const struct stack *stack)
{
	for (uint32_t i = 0; stack && i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (!frame->kernel && !frame->inlined)
			return frame->is_library &&
			       !(frame->symbol && !strcmp(frame->symbol, "syscall"));
	}
	return false;
}

static bool only_wakes(const struct frame *frame)
{
	static const char *const parts[] = {
		"wake",	    "mutex_unlock",    "up_write", "up_read", "downgrade_write",
		"complete", "ep_poll_callback"
	};

	for (size_t i = 0; frame->symbol && i < ARRAY_SIZE(parts); i++) {
		if (strstr(frame->symbol, parts[i]))
			return true;
	}
	return false;
}

/*
 * In a stripped program an offset says little.
 * A lock that it called says more, or else its caller.
 */
static void name_in_program(const struct stack *stack, const struct frame *application,
			    bool is_wait, struct buffer *out)
{
	const struct frame *inner = NULL, *outer = NULL;
	bool is_past = false;

	for (uint32_t i = 0; !application->symbol && !outer && i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (!is_past && is_wait && !frame->kernel && frame->rules.any_wait &&
		    !frame->is_library)
			inner = frame;
		if (is_past && frame->symbol && !frame->is_library)
			outer = frame;
		is_past |= frame == application;
	}
	frame_name(out, inner ? inner : application);
	if (!inner && outer)
		buffer_printf(out, " under %s", outer->symbol);
}

bool stack_describe_place(const struct stack *stack, enum place_kind kind, struct buffer *out)
{
	const struct frame *application = stack_application_frame(stack), *kernel = NULL;

	for (uint32_t i = 0; stack && !kernel && i < stack->count && stack->frames[i]->kernel;
	     i++) {
		if (kind == PLACE_OF_WAIT || kind == PLACE_IN_PROGRAM ||
		    !only_wakes(stack->frames[i]))
			kernel = stack->frames[i];
	}
	if (application && (kind == PLACE_IN_PROGRAM || kind == PLACE_OF_RELEASE))
		name_in_program(stack, application, kind == PLACE_IN_PROGRAM, out);
	else if (application)
		frame_name(out, application);
	if (kernel && (!application || kind == PLACE_OF_WAIT || kind == PLACE_OF_WAKE_UP)) {
		buffer_puts(out, application ? " > " : "");
		frame_name(out, kernel);
	}
	return application || kernel;
}
