/* Picks the frames of a stack that best say where its thread was. */
#include "symbols/callers.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "symbols/brief_name.h"
#include "symbols/short_name.h"

#define CALLERS_NAMED 2

/*
 * In a wait on a futex, the index just outside the frame whose rule gives the futex's kind.
 * Otherwise 0.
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

static bool is_lock_function(const struct stack *stack, const struct frame *frame)
{
	const struct reason_rule *futex = stack->rules.futex_wait;

	if (frame->rules.parked_wait && futex && futex->reason == REASON_PARKED)
		return true;
	return frame->rules.any_wait && frame->rules.any_wait->reason == REASON_LOCK;
}

const struct frame *stack_application_frame(const struct stack *stack)
{
	const struct frame *found = NULL, *first_user = NULL;
	uint32_t first_candidate = stack ? past_futex_function(stack) : 0;

	if (stack && stack->language != LANGUAGE_NATIVE)
		return stack->own_frame;
	for (uint32_t i = 0; stack && i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->kernel || frame->inlined)
			continue;
		if (!first_user)
			first_user = frame;

		/*
		 * A caller at offset 0 was restored after a tail call, and has no call site to
		 * show.
		 */
		bool has_call_site = frame == first_user || frame->offset;

		/* What a lock function calls is part of the lock, so start again outside it. */
		if (is_lock_function(stack, frame))
			found = NULL;
		else if (!found && !frame->is_library && has_call_site && i >= first_candidate)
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

/* Whether a kernel frame is part of the means of waking a task, rather than the cause. */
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

/* The outermost user function inside `limit` that a rule names, and that is no library's. */
static const struct frame *find_waiting_callee(const struct stack *stack, const struct frame *limit)
{
	const struct frame *found = NULL;

	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (!frame->kernel && frame->rules.any_wait && !frame->is_library)
			found = frame;
		if (frame == limit)
			break;
	}
	return found;
}

/* The nearest caller of `callee` that has a name, and is no library's. */
static const struct frame *find_named_caller(const struct stack *stack, const struct frame *callee)
{
	bool is_past_callee = false;

	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (is_past_callee && frame->symbol && !frame->is_library)
			return frame;
		is_past_callee |= frame == callee;
	}
	return NULL;
}

/*
 * In a stripped program, the application's frame is only an offset, which says little. A lock
 * function that it called says more. Failing that, the name of its caller is added.
 */
static void name_in_program(const struct stack *stack, const struct frame *application,
			    bool is_wait, struct buffer *out)
{
	if (application->symbol) {
		if (application->language == LANGUAGE_NATIVE)
			frame_name(out, application);
		else
			frame_name_briefly(out, application);
		return;
	}

	const struct frame *callee = is_wait ? find_waiting_callee(stack, application) : NULL;
	const struct frame *caller = find_named_caller(stack, application);

	frame_name(out, callee ? callee : application);
	if (!callee && caller)
		buffer_printf(out, " under %s", caller->symbol);
}

static const struct frame *find_kernel_frame(const struct stack *stack, bool is_wait)
{
	for (uint32_t i = 0; stack && i < stack->count && stack->frames[i]->kernel; i++) {
		if (is_wait || !only_wakes(stack->frames[i]))
			return stack->frames[i];
	}
	return NULL;
}

bool stack_describe_place(const struct stack *stack, enum place_kind kind, struct buffer *out)
{
	bool is_wait = kind == PLACE_OF_WAIT || kind == PLACE_IN_PROGRAM;
	bool prefers_program = kind == PLACE_IN_PROGRAM || kind == PLACE_OF_RELEASE;
	const struct frame *application = stack_application_frame(stack);
	const struct frame *kernel = find_kernel_frame(stack, is_wait);

	if (application && prefers_program) {
		name_in_program(stack, application, is_wait, out);
		return true;
	}
	if (application)
		frame_name(out, application);
	if (application && kernel)
		buffer_puts(out, " > ");
	if (kernel)
		frame_name(out, kernel);
	return application || kernel;
}

bool stack_say_place(const struct stack *stack, enum place_kind kind, struct buffer *out)
{
	scoped_buffer struct buffer place = { 0 };
	bool has_place = stack_describe_place(stack, kind, &place);

	name_without_arguments(out, buffer_text(&place));
	return has_place;
}

/* The program's own code may be inlined in a template's, as a lambda is in std::thread's. */
static const struct frame *find_own_function(const struct stack *stack, const struct frame *from)
{
	bool is_past = false;

	if (from->language != LANGUAGE_NATIVE)
		return from;
	for (uint32_t i = 0; i < stack->count && from->file && !frame_is_programs_own(from); i++) {
		const struct frame *frame = stack->frames[i];

		is_past |= frame == from;
		if (!frame->kernel && frame->symbol && frame->file &&
		    frame_is_programs_own(frame) && (is_past || frame->inlined))
			return frame;
	}
	return from;
}

bool stack_say_function(const struct stack *stack, const struct frame *frame, struct buffer *out)
{
	if (!frame)
		return false;

	const struct frame *named =
		frame->symbol ? find_own_function(stack, frame) : find_named_caller(stack, frame);

	/* An interpreter's own functions say nothing of the program that it runs. */
	if (!named || (named->language == LANGUAGE_NATIVE &&
		       (starts_with(named->symbol, "Py") || starts_with(named->symbol, "_Py"))))
		return false;
	buffer_puts(out, frame->symbol ? " in " : " under ");
	frame_name_briefly(out, named);
	return true;
}

void frame_say_line(const struct frame *frame, struct buffer *out)
{
	if (!frame || !frame->file || !frame->line)
		return;
	/* A name such as "<lambda> of app.py" has its file already. */
	if (!ends_with(buffer_text(out), base_name(frame->file)))
		buffer_printf(out, " at %s", base_name(frame->file));
	buffer_printf(out, ":%" PRIu32, frame->line);
}

/* What starts a program, or has no name of its own, would not help to find a lock. */
static bool is_worth_naming(const struct frame *caller)
{
	const char *name = caller->symbol;

	return caller->language != LANGUAGE_NATIVE && !caller->is_library && name &&
	       name[0] != '<' && !ends_with(name, "<lambda>") && !strstr(name, ".lambda$") &&
	       !strstr(name, ".gowrap") && strcmp(name, "main.main") != 0 &&
	       !starts_with(name, "main.main.");
}

/* The innermost of the program's own functions that is known to hold a lock; or NULL. */
static const struct frame *find_lock_holder(const struct stack *stack)
{
	for (uint32_t i = 0; i < stack->count; i++) {
		if (stack->frames[i]->role == ROLE_LOCK_HOLDER && !stack->frames[i]->is_library)
			return stack->frames[i];
	}
	return NULL;
}

void stack_say_callers(const struct stack *stack, struct buffer *out)
{
	const struct frame *callee = stack ? stack->own_frame : NULL;
	const struct frame *holder = callee ? find_lock_holder(stack) : NULL;
	bool is_past_callee = false;
	size_t count = 0;

	for (uint32_t i = 0; callee && i < stack->count && count < CALLERS_NAMED; i++) {
		const struct frame *frame = stack->frames[i];

		if (is_past_callee && (holder ? frame == holder : is_worth_naming(frame))) {
			buffer_puts(out, count++ ? " and " : " under ");
			frame_name_briefly(out, frame);
		}
		is_past_callee |= frame == callee;
	}
}

const struct frame *stack_innermost_function(const struct stack *stack)
{
	for (uint32_t i = 0; stack && i < stack->count; i++) {
		if (!frame_is_part_of_caller(stack->frames[i]))
			return stack->frames[i];
	}
	return NULL;
}

const struct frame *stack_running_function(const struct stack *stack)
{
	const struct frame *application = stack_application_frame(stack);

	return application ? application : stack_innermost_function(stack);
}

bool frame_is_programs_own(const struct frame *frame)
{
	const char *file = frame->file ? frame->file : "";

	if (frame->language != LANGUAGE_NATIVE)
		return !frame->is_library;
	return !frame->is_library && !starts_with(file, "/usr/include/") &&
	       !starts_with(file, "/usr/lib/") && !starts_with(file, "/rustc/") &&
	       !starts_with(file, "/rust/deps/") && !starts_with(file, "/usr/src/rustc");
}

const struct frame *stack_inlined_in(const struct stack *stack, const struct frame *function)
{
	const struct frame *inlined = NULL;

	for (uint32_t i = 0; i < stack->count && stack->frames[i] != function; i++) {
		const struct frame *frame = stack->frames[i];

		if (!frame_is_part_of_caller(frame))
			inlined = NULL;
		else if (!inlined && frame_is_programs_own(frame))
			inlined = frame;
	}
	return inlined;
}

void stack_name_function(const struct stack *stack, const struct frame *function,
			 struct buffer *out)
{
	const struct frame *caller = function->symbol ? NULL : find_named_caller(stack, function);

	if (function->symbol)
		frame_name_briefly(out, function);
	else
		frame_name_function(out, function);
	if (!caller)
		return;
	buffer_puts(out, " under ");
	frame_name_briefly(out, caller);
}
