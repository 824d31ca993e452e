/* Steps out of code that has no unwinding rules. */
#include "symbols/unwind/no_rules.h"

#include "base/text.h"
#include "symbols/process/generated_code.h"

#define LEAF_LIMIT 256
#define EXTENSION_LIMIT 4096
#define WORD sizeof(uint64_t)

/* They run in the frames of the JavaScript that they serve, and do not return as C does. */
static bool is_v8_builtin(const struct place *place)
{
	return place->function && starts_with(place->function, "Builtins_");
}

struct frame_layout decoded_layout(const struct walk *walk, const struct place *place)
{
	if (!place->image || is_v8_builtin(place))
		return (struct frame_layout){ .kind = LAYOUT_UNKNOWN };
	return image_layout(place->image, place_file(place), place->address, walk->is_return);
}

bool sets_frame_pointer(const struct walk *walk, const struct place *place)
{
	if (!place->image || !place->function)
		return false;
	return is_v8_builtin(place) || image_sets_frame_pointer(place->image, place_file(place),
								place->address - walk->is_return);
}

static bool is_generated(const struct place *place)
{
	return place->mapping && !place->image &&
	       (place->mapping->is_anonymous || place->function ||
		starts_with(place->mapping->path, "/memfd:"));
}

/* Leaves the walk as it is, unless the layout leads to a caller that could be one. */
static bool step_by_layout(struct walk *walk, const struct frame_layout *layout,
			   uint64_t stack_pointer)
{
	struct registers present = walk->registers, caller;
	bool is_called = layout->kind == LAYOUT_CALLED;

	present.values[REGISTER_STACK] = stack_pointer;
	if (!layout->kind || !frame_layout_apply(layout, &present, &walk->context->stack, &caller))
		return false;
	if (is_called && (caller.values[REGISTER_STACK] < stack_pointer ||
			  !walk_could_return_to(walk, caller.pc)))
		return false;
	if (walk_arrive(walk, &caller) != STEP_TAKEN)
		return false;
	walk->is_return = is_called;
	return true;
}

static bool read_code(const struct mapping *mapping, uint64_t address, uint8_t *code, size_t size)
{
	return address >= mapping->start && address < mapping->end &&
	       object_read(mapping->object, address - mapping->start + mapping->file_offset, code,
			   size);
}

/*
 * A leaf that has pushed nothing has its return address on top of the stack, even if it never
 * returns. It is believed only if it follows a call to this very function.
 */
static bool step_out_of_leaf(struct walk *walk, const struct place *place)
{
	struct registers caller = walk->registers;
	uint8_t call[CALL_SIZE];
	uint64_t callee;

	if (walk->is_return || !place->mapping || !place->mapping->object ||
	    !stack_copy_read(&walk->context->stack, caller.values[REGISTER_STACK], &caller.pc) ||
	    !read_code(place->mapping, caller.pc - CALL_SIZE, call, CALL_SIZE) ||
	    !decode_pushing_call(call, caller.pc, &callee))
		return false;

	uint64_t offset = walk->registers.pc - callee;

	if (place->function ? offset != place->function_offset : offset > LEAF_LIMIT)
		return false;
	caller.values[REGISTER_STACK] += sizeof(uint64_t);
	walk->registers = caller;
	walk->is_return = true;
	return true;
}

static enum step step_by_frame_pointer(struct walk *walk)
{
	const struct stack_copy *stack = &walk->context->stack;
	struct registers caller = walk->registers;
	uint64_t frame = caller.values[REGISTER_FRAME];

	if (frame < caller.values[REGISTER_STACK] || frame % sizeof(uint64_t) ||
	    !stack_copy_read(stack, frame, &caller.values[REGISTER_FRAME]) ||
	    !stack_copy_read(stack, frame + sizeof(uint64_t), &caller.pc) || !caller.pc)
		return STEP_FAILED;
	caller.values[REGISTER_STACK] = frame + 2 * sizeof(uint64_t);
	walk->is_return = true;

	enum step step = walk_arrive(walk, &caller);

	stack_copy_read(stack, frame - sizeof(uint64_t), &walk->sender_stack);
	return step;
}

/*
 * On x86-64, the trampolines of `python -X perf` have no frame pointer before 3.14: only a word of
 * padding below their return address.
 */
static bool is_bare_trampoline(const struct walk *walk, const struct place *place)
{
	return REGISTER_RETURN_IS_ON_STACK && place->function && walk->is_return &&
	       starts_with(place->function, "py::") &&
	       walk->registers.values[REGISTER_FRAME] != walk->registers.values[REGISTER_STACK];
}

static enum step step_over_trampoline(struct walk *walk)
{
	struct registers caller = walk->registers;

	caller.values[REGISTER_STACK] += 2 * sizeof(uint64_t);
	if (!stack_copy_read(&walk->context->stack,
			     caller.values[REGISTER_STACK] - sizeof(uint64_t), &caller.pc) ||
	    !caller.pc)
		return STEP_FAILED;
	return walk_arrive(walk, &caller);
}

/*
 * HotSpot's interpreter extends its caller's frame. Below its frame pointer it keeps the caller's
 * own stack pointer, and then its own at its present call to Java code, or 0 if it is making none.
 */
static bool is_extension(uint64_t stack_pointer, uint64_t original)
{
	return original >= stack_pointer && original - stack_pointer <= EXTENSION_LIMIT;
}

static bool is_in_hotspot_interpreter(const struct walk *walk)
{
	const struct stack_copy *stack = &walk->context->stack;
	uint64_t frame = walk->registers.values[REGISTER_FRAME], sender_stack, last_stack;

	if (!stack_copy_read(stack, frame - WORD, &sender_stack) ||
	    !stack_copy_read(stack, frame - 2 * WORD, &last_stack) ||
	    !is_extension(frame + 2 * WORD, sender_stack))
		return false;
	return !last_stack || last_stack == walk->sender_stack ||
	       last_stack == walk->registers.values[REGISTER_STACK];
}

/* What lies between the stack pointer and the frame pointer. */
enum sign_of_callers {
	SIGN_NONE,   /* no return address, so no frame can be skipped */
	SIGN_WEAK,   /* an address of code, or a frame pointer that leads nowhere */
	SIGN_STRONG, /* a return address, aligned as a live one is. It may still be left over */
};

static enum sign_of_callers look_for_callers(const struct walk *walk)
{
	const struct stack_copy *stack = &walk->context->stack;
	const uint64_t *registers = walk->registers.values;
	uint64_t frame = registers[REGISTER_FRAME], word;
	enum sign_of_callers sign = SIGN_NONE;

	if (frame < registers[REGISTER_STACK] || !stack_copy_read(stack, frame + WORD, &word))
		return SIGN_WEAK;
	/* A function that has made no call may have its return address only in a register. */
	if (!REGISTER_RETURN_IS_ON_STACK && !walk->is_return && word != registers[REGISTER_RETURN])
		return SIGN_STRONG;
	for (uint64_t address = registers[REGISTER_STACK];
	     address < frame && stack_copy_read(stack, address, &word); address += WORD) {
		/* An adapter that realigns the stack leaves a copy of the present address. */
		if (word == walk->registers.pc ||
		    !space_find(walk->space, plain_code_address(word), walk->context->time_ns))
			continue;
		if (address % (2 * WORD) == WORD && walk_could_return_to(walk, word))
			return SIGN_STRONG;
		sign = SIGN_WEAK;
	}
	return sign;
}

static enum step step_and_mark(struct walk *walk, const struct place *place, bool may_skip,
			       struct buffer *packed)
{
	enum step step = step_by_frame_pointer(walk);

	if (step == STEP_TAKEN && may_skip)
		walk_mark_gap(walk, place, packed);
	return step;
}

static enum step step_out_of_generated_code(struct walk *walk, const struct place *place,
					    struct buffer *packed)
{
	uint64_t stack_pointer = walk->registers.values[REGISTER_STACK];

	if (is_bare_trampoline(walk, place))
		return step_over_trampoline(walk);
	if (is_in_hotspot_interpreter(walk))
		return step_by_frame_pointer(walk);

	/* The process's memory is read only if the stack leaves a doubt. */
	enum sign_of_callers sign = look_for_callers(walk);

	if (sign == SIGN_NONE)
		return step_by_frame_pointer(walk);

	struct frame_layout layout =
		generated_layout(walk->space, walk->context->tid, place->mapping,
				 walk->registers.pc, walk->is_return);

	if (is_extension(stack_pointer, walk->sender_stack) &&
	    step_by_layout(walk, &layout, walk->sender_stack))
		return STEP_TAKEN;
	if (step_by_layout(walk, &layout, stack_pointer))
		return STEP_TAKEN;
	return step_and_mark(walk, place, sign == SIGN_STRONG || layout.kind, packed);
}

static bool is_outermost(const struct walk *walk, const struct frame_layout *layout)
{
	struct registers caller;

	/* On both processors, a system call's result is in the first register. */
	if (layout->is_entry_in_child && !walk->registers.values[0])
		return true;
	if (layout->kind != LAYOUT_CALLED)
		return layout->kind == LAYOUT_ENTRY;
	/* On arm64, musl's _start makes no call: it clears the link register, and jumps. */
	return !frame_layout_apply(layout, &walk->registers, &walk->context->stack, &caller) &&
	       !caller.pc && walk->context->start_stack &&
	       caller.values[REGISTER_STACK] == walk->context->start_stack;
}

enum step step_without_rules(struct walk *walk, const struct place *place,
			     const struct frame_layout *layout, struct buffer *packed)
{
	if (is_generated(place))
		return step_out_of_generated_code(walk, place, packed);
	if (!place->image)
		return STEP_FAILED;
	if (is_outermost(walk, layout))
		return STEP_ENTRY;

	/* Now, while the image is sure to be loaded. */
	bool has_frame_pointer = sets_frame_pointer(walk, place);

	if (step_by_layout(walk, layout, walk->registers.values[REGISTER_STACK]) ||
	    step_out_of_leaf(walk, place))
		return STEP_TAKEN;
	if (has_frame_pointer)
		return step_by_frame_pointer(walk);
	if (place->function)
		return STEP_FAILED;
	return step_and_mark(walk, place, look_for_callers(walk) == SIGN_STRONG, packed);
}
