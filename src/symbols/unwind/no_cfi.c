/* Steps out of code that has no CFI. */
#include "symbols/unwind/no_cfi.h"

#include "base/text.h"
#include "symbols/process/jit_code.h"

#define LEAF_BYTES_LIMIT 256
#define EXTENSION_BYTES_LIMIT 4096
#define WORD_BYTES sizeof(uint64_t)

/* V8's builtins run in the frames of their JavaScript callers, and do not return as C does. */
static bool is_v8_builtin(const struct code_location *location)
{
	return location->function && starts_with(location->function, "Builtins_");
}

struct frame_layout decoded_layout(const struct unwind_state *state,
				   const struct code_location *location)
{
	if (!location->image || is_v8_builtin(location))
		return (struct frame_layout){ .kind = LAYOUT_UNKNOWN };
	return image_layout(location->image, location_file(location), location->address,
			    state->is_return_address);
}

bool sets_frame_pointer(const struct unwind_state *state, const struct code_location *location)
{
	if (!location->image || !location->function)
		return false;
	if (is_v8_builtin(location))
		return true;
	return image_sets_frame_pointer(
		location->image, location_file(location),
		instruction_address(location->address, state->is_return_address));
}

static bool is_jit_code(const struct code_location *location)
{
	if (!location->mapping || location->image)
		return false;
	/* With no image, a name can only have come from a perf map. */
	return location->function || location->mapping->is_anonymous ||
	       starts_with(location->mapping->path, "/memfd:");
}

/* Moves to the caller that the layout gives, if that is plausible. Otherwise it changes nothing. */
static bool step_by_layout(struct unwind_state *state, const struct frame_layout *layout,
			   uint64_t stack_pointer)
{
	struct registers current = state->registers, caller;
	bool is_called = layout->kind == LAYOUT_CALLED;

	current.values[REGISTER_STACK] = stack_pointer;
	if (!layout->kind || !frame_layout_apply(layout, &current, &state->stack, &caller))
		return false;
	if (is_called && (caller.values[REGISTER_STACK] < stack_pointer ||
			  !unwind_could_return_to(state, caller.pc)))
		return false;
	if (unwind_move_to_caller(state, &caller) != STEP_TAKEN)
		return false;
	state->is_return_address = is_called;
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
static bool step_out_of_leaf(struct unwind_state *state, const struct code_location *location)
{
	struct registers caller = state->registers;
	uint8_t call[CALL_SIZE];
	uint64_t callee;

	if (state->is_return_address || !location->mapping || !location->mapping->object)
		return false;
	if (!stack_copy_read(&state->stack, caller.values[REGISTER_STACK], &caller.pc))
		return false;
	if (!read_code(location->mapping, caller.pc - CALL_SIZE, call, CALL_SIZE) ||
	    !decode_pushing_call(call, caller.pc, &callee))
		return false;

	uint64_t offset = state->registers.pc - callee;

	if (location->function && offset != location->function_offset)
		return false;
	/* With no symbol, the call must at least be to somewhere just before. */
	if (!location->function && offset > LEAF_BYTES_LIMIT)
		return false;
	caller.values[REGISTER_STACK] += WORD_BYTES;
	state->registers = caller;
	state->is_return_address = true;
	return true;
}

enum step unwind_step_by_frame_pointer(struct unwind_state *state)
{
	const struct stack_copy *stack = &state->stack;
	struct registers caller = state->registers;
	uint64_t frame = caller.values[REGISTER_FRAME];

	if (frame < caller.values[REGISTER_STACK] || frame % WORD_BYTES)
		return STEP_FAILED;
	if (!stack_copy_read(stack, frame, &caller.values[REGISTER_FRAME]) ||
	    !stack_copy_read(stack, frame + WORD_BYTES, &caller.pc) || !caller.pc)
		return STEP_FAILED;
	caller.values[REGISTER_STACK] = frame + 2 * WORD_BYTES;
	state->is_return_address = true;

	enum step step = unwind_move_to_caller(state, &caller);

	stack_copy_read(stack, frame - WORD_BYTES, &state->sender_sp);
	return step;
}

/*
 * On x86-64, the trampolines of `python -X perf` have no frame pointer before 3.14: only a word of
 * padding below their return address.
 */
static bool is_python_trampoline(const struct unwind_state *state,
				 const struct code_location *location)
{
	return REGISTER_RETURN_IS_ON_STACK && location->function && state->is_return_address &&
	       starts_with(location->function, "py::") &&
	       state->registers.values[REGISTER_FRAME] != state->registers.values[REGISTER_STACK];
}

static enum step step_over_trampoline(struct unwind_state *state)
{
	struct registers caller = state->registers;

	caller.values[REGISTER_STACK] += 2 * WORD_BYTES;
	if (!stack_copy_read(&state->stack, caller.values[REGISTER_STACK] - WORD_BYTES,
			     &caller.pc) ||
	    !caller.pc)
		return STEP_FAILED;
	return unwind_move_to_caller(state, &caller);
}

/*
 * HotSpot's interpreter extends its caller's frame. Returns whether a stack pointer could be the
 * result of extending a frame that ended at `original`.
 */
static bool is_extension(uint64_t stack_pointer, uint64_t original)
{
	return original >= stack_pointer && original - stack_pointer <= EXTENSION_BYTES_LIMIT;
}

/*
 * Below its frame pointer, the interpreter keeps sender_sp, its caller's own stack pointer. Below
 * that is last_sp: its own stack pointer at its present call to Java code, or 0 if it is making
 * none.
 */
static bool is_in_hotspot_interpreter(const struct unwind_state *state)
{
	const struct stack_copy *stack = &state->stack;
	uint64_t frame = state->registers.values[REGISTER_FRAME], sender_sp, last_sp;

	if (!stack_copy_read(stack, frame - WORD_BYTES, &sender_sp) ||
	    !stack_copy_read(stack, frame - 2 * WORD_BYTES, &last_sp) ||
	    !is_extension(frame + 2 * WORD_BYTES, sender_sp))
		return false;
	return !last_sp || last_sp == state->sender_sp ||
	       last_sp == state->registers.values[REGISTER_STACK];
}

/*
 * Evidence that following the frame pointer would skip callers, from the words between the stack
 * pointer and the frame pointer.
 */
enum caller_evidence {
	EVIDENCE_NONE, /* no return address, so no frame can be skipped */
	EVIDENCE_WEAK, /* an address of code, or a frame pointer that leads nowhere */
	/* A return address, aligned as a live one is, though it may be stale. */
	EVIDENCE_STRONG,
};

static enum caller_evidence look_for_callers(const struct unwind_state *state)
{
	const struct stack_copy *stack = &state->stack;
	const uint64_t *registers = state->registers.values;
	uint64_t frame = registers[REGISTER_FRAME], word;
	enum caller_evidence evidence = EVIDENCE_NONE;

	if (frame < registers[REGISTER_STACK] || !stack_copy_read(stack, frame + WORD_BYTES, &word))
		return EVIDENCE_WEAK;
	/* A function that has made no call may have its return address only in a register. */
	if (!REGISTER_RETURN_IS_ON_STACK && !state->is_return_address &&
	    word != registers[REGISTER_RETURN])
		return EVIDENCE_STRONG;
	for (uint64_t address = registers[REGISTER_STACK];
	     address < frame && stack_copy_read(stack, address, &word); address += WORD_BYTES) {
		/* An adapter that realigns the stack leaves a copy of the present address. */
		if (word == state->registers.pc ||
		    !address_space_find(state->address_space, strip_pointer_auth(word),
					state->context->time_ns))
			continue;
		/* Frames are aligned to two words, and a return address is the upper of its two. */
		if (address % (2 * WORD_BYTES) == WORD_BYTES && unwind_could_return_to(state, word))
			return EVIDENCE_STRONG;
		evidence = EVIDENCE_WEAK;
	}
	return evidence;
}

/* Steps by the frame pointer, and marks a gap if that may have skipped callers. */
static enum step step_and_mark(struct unwind_state *state, const struct code_location *location,
			       bool may_skip, struct buffer *packed)
{
	enum step step = unwind_step_by_frame_pointer(state);

	if (step == STEP_TAKEN && may_skip)
		unwind_mark_gap(state, location, packed);
	return step;
}

static enum step step_out_of_jit_code(struct unwind_state *state,
				      const struct code_location *location, struct buffer *packed)
{
	uint64_t stack_pointer = state->registers.values[REGISTER_STACK];

	if (is_python_trampoline(state, location))
		return step_over_trampoline(state);
	if (is_in_hotspot_interpreter(state))
		return unwind_step_by_frame_pointer(state);

	/* The process's memory is read only if the stack leaves a doubt. */
	enum caller_evidence evidence = look_for_callers(state);

	if (evidence == EVIDENCE_NONE)
		return unwind_step_by_frame_pointer(state);

	struct frame_layout layout =
		jit_code_layout(state->address_space, state->context->tid, location->mapping,
				state->registers.pc, state->is_return_address);

	/*
	 * If the callee was HotSpot's interpreter, the layout holds from the stack pointer before
	 * the extension.
	 */
	if (is_extension(stack_pointer, state->sender_sp) &&
	    step_by_layout(state, &layout, state->sender_sp))
		return STEP_TAKEN;
	if (step_by_layout(state, &layout, stack_pointer))
		return STEP_TAKEN;
	return step_and_mark(state, location, evidence == EVIDENCE_STRONG || layout.kind, packed);
}

static bool is_outermost(const struct unwind_state *state, const struct frame_layout *layout)
{
	struct registers caller;

	/*
	 * clone() returns 0 in the new thread. On both architectures, a system call's result is in
	 * DWARF register 0.
	 */
	if (layout->is_entry_in_child && !state->registers.values[0])
		return true;
	if (layout->kind != LAYOUT_CALLED)
		return layout->kind == LAYOUT_ENTRY;
	/* On arm64, musl's _start makes no call: it clears the link register, and jumps. */
	return !frame_layout_apply(layout, &state->registers, &state->stack, &caller) &&
	       !caller.pc && state->context->start_stack &&
	       caller.values[REGISTER_STACK] == state->context->start_stack;
}

enum step step_without_cfi(struct unwind_state *state, const struct code_location *location,
			   const struct frame_layout *layout, struct buffer *packed)
{
	if (is_jit_code(location))
		return step_out_of_jit_code(state, location, packed);
	if (!location->image)
		return STEP_FAILED;
	if (is_outermost(state, layout))
		return STEP_ENTRY;

	/* Ask now, since the steps below can evict the image. */
	bool has_frame_pointer = sets_frame_pointer(state, location);

	if (step_by_layout(state, layout, state->registers.values[REGISTER_STACK]) ||
	    step_out_of_leaf(state, location))
		return STEP_TAKEN;
	if (has_frame_pointer)
		return unwind_step_by_frame_pointer(state);
	/* A named function that sets no frame pointer would certainly skip its caller. */
	if (location->function)
		return STEP_FAILED;
	return step_and_mark(state, location, look_for_callers(state) == EVIDENCE_STRONG, packed);
}
