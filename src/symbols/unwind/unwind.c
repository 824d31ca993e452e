/* Unwinds a copy of a user stack, or names and checks a callchain from the kernel. */
#include "symbols/unwind/unwind.h"

#include <dwarf.h>

#include "symbols/runtimes/runtimes.h"
#include "symbols/unwind/expression.h"
#include "symbols/unwind/no_cfi.h"
#include "symbols/unwind/tail_calls.h"

#define FRAME_LIMIT 1024
#define PACKED_BYTES_LIMIT (1 << 20) /* each of those may have many calls inlined */

enum recovery {
	RECOVERED,
	UNDEFINED,
	UNREADABLE,
};

/* Gives the caller's value of a register. Leaves it alone unless the CFI says where that is. */
static enum recovery recover_register(Dwarf_Frame *cfi, const struct expression_context *context,
				      int number, uint64_t *value)
{
	Dwarf_Op scratch[3], *operations;
	size_t count;
	uint64_t result;
	bool is_value;

	if (dwarf_frame_register(cfi, number, scratch, &operations, &count))
		return UNREADABLE;
	/* With no operations, libdw gives NULL for "same value", and a pointer for "undefined". */
	if (!count)
		return operations ? UNDEFINED : RECOVERED;
	if (!expression_evaluate(context, operations, count, &result, &is_value))
		return UNREADABLE;
	if (is_value) {
		*value = result;
		return RECOVERED;
	}
	return stack_copy_read(context->stack, result, value) ? RECOVERED : UNREADABLE;
}

static enum step step_by_plain_row(struct unwind_state *state, const struct cfi_row *row)
{
	struct registers caller = state->registers;
	uint64_t cfa = caller.values[row->cfa_register] + (uint64_t)row->cfa_offset;

	caller.values[REGISTER_STACK] = cfa;
	for (const struct saved_register *saved = row->saved; saved < row->saved + row->saved_count;
	     saved++) {
		if (!stack_copy_read(&state->stack, cfa + (uint64_t)saved->offset,
				     &caller.values[saved->number]) &&
		    saved->number == REGISTER_RETURN)
			return STEP_FAILED;
	}
	caller.pc = caller.values[REGISTER_RETURN];
	if (state->context->trail)
		trail_add_step(state->context->trail, row, &state->registers, &caller);
	state->is_return_address = !row->is_signal;
	return unwind_move_to_caller(state, &caller);
}

static enum step step_by_expressions(struct unwind_state *state, const struct cfi_row *row)
{
	Dwarf_Frame *cfi = row->frame;
	struct expression_context context = { .registers = &state->registers,
					      .stack = &state->stack };
	struct registers caller = state->registers;
	bool is_signal, is_value;
	int return_column = dwarf_frame_info(cfi, NULL, NULL, &is_signal);
	Dwarf_Op *operations;
	size_t count;

	if (return_column < 0 || return_column >= REGISTER_COUNT ||
	    dwarf_frame_cfa(cfi, &operations, &count) ||
	    !expression_evaluate(&context, operations, count, &context.cfa, &is_value))
		return STEP_FAILED;
	/* The canonical frame address (CFA) is the caller's stack pointer. */
	caller.values[REGISTER_STACK] = context.cfa;
	for (int number = 0; number < REGISTER_COUNT; number++) {
		if (!(row->changed_registers >> number & 1) && number != return_column)
			continue;

		enum recovery recovery =
			recover_register(cfi, &context, number, &caller.values[number]);

		/* An undefined return address is how CFI marks the outermost frame. */
		if (number == return_column && recovery != RECOVERED)
			return recovery == UNDEFINED ? STEP_ENTRY : STEP_FAILED;
	}
	caller.pc = caller.values[return_column];
	/* Above a signal frame is an interrupted instruction, not a call. */
	state->is_return_address = !is_signal;

	return unwind_move_to_caller(state, &caller);
}

static bool cfi_uses_frame_pointer(Dwarf_Frame *cfi)
{
	Dwarf_Op *operations;
	size_t count;

	/* A frame that realigns the stack has a longer expression, which starts from it too. */
	if (dwarf_frame_cfa(cfi, &operations, &count) || !count)
		return false;
	return operations->atom == DW_OP_breg0 + REGISTER_FRAME ||
	       (operations->atom == DW_OP_bregx && operations->number == REGISTER_FRAME);
}

/* Where following the frame pointer out of a function leads. */
enum fp_target {
	FP_TO_CALLER,	 /* to its own caller */
	FP_UNKNOWN,	 /* the code cannot be seen */
	FP_SKIPS_CALLER, /* past its caller, since the function sets no frame pointer */
};

static enum fp_target find_fp_target(const struct unwind_state *state,
				     const struct code_location *location)
{
	if (!location->image)
		return FP_UNKNOWN;

	const struct cfi_row *row = image_cfi(
		location->image, instruction_address(location->address, state->is_return_address));
	Dwarf_Frame *cfi = row->frame;

	/* A runtime's own row tells whether the frame pointer has been saved. */
	if (!cfi && row->is_plain)
		return row->changed_registers >> REGISTER_FRAME & 1 ? FP_TO_CALLER
								    : FP_SKIPS_CALLER;
	if ((cfi && cfi_uses_frame_pointer(cfi)) || sets_frame_pointer(state, location))
		return FP_TO_CALLER;
	/*
	 * The CFI of arm64, and Go's, starts from the stack pointer even where there is a frame
	 * pointer. So with no symbol whose code could be checked, CFI is taken as proof only on
	 * x86-64.
	 */
	if (location->function || (cfi && REGISTER_RETURN_IS_ON_STACK))
		return FP_SKIPS_CALLER;
	return FP_UNKNOWN;
}

/* The kernel follows frame pointers blindly, so its callchain holds only while it is in code. */
static bool follow_callchain(struct unwind_state *state, struct buffer *packed)
{
	const struct user_context *context = state->context;
	struct code_location callee = { 0 };
	enum fp_target fp_target = FP_TO_CALLER;
	bool is_entry = false;

	for (uint32_t depth = 0; depth < MIN(context->chain_length, FRAME_LIMIT); depth++) {
		state->registers.pc = context->chain[depth];
		state->is_return_address = depth > 0;

		struct code_location location = unwind_locate(state);

		if (!location.mapping && (callee.mapping || !state->registers.pc))
			break;
		if (fp_target == FP_SKIPS_CALLER)
			unwind_mark_gap(state, &callee, packed);
		state->has_gap |= fp_target == FP_UNKNOWN;
		is_entry = unwind_is_at_entry(state, &location);
		unwind_pack_frame(state, &location, state->is_return_address, packed);
		if (depth + 1 < context->chain_length)
			fp_target = find_fp_target(state, &location);
		callee = location;
	}
	return is_entry && !state->has_gap;
}

enum step unwind_step_natively(struct unwind_state *state, const struct code_location *location,
			       struct buffer *packed)
{
	static const struct cfi_row no_cfi;
	uint64_t address = instruction_address(location->address, state->is_return_address);
	const struct cfi_row *row = location->image ? image_cfi(location->image, address) : &no_cfi;
	bool is_stuck = !state->context->is_native || unwind_switches_stacks(state, location);
	bool is_entry = !is_stuck && unwind_is_at_entry(state, location);
	struct frame_layout layout = { .kind = LAYOUT_UNKNOWN };

	if (!is_stuck && !is_entry && !row->frame && !row->is_plain)
		layout = decoded_layout(state, location);

	/* A signal handler returns to the start of a trampoline that never called it. */
	bool is_trampoline = row->is_signal || layout.kind == LAYOUT_SIGNAL;

	unwind_pack_frame(state, location, state->is_return_address && !is_trampoline, packed);
	if (is_stuck)
		return STEP_FAILED;
	if (is_entry)
		return STEP_ENTRY;
	if (row->is_plain)
		return step_by_plain_row(state, row);

	enum step step = row->frame ? step_by_expressions(state, row)
				    : step_without_cfi(state, location, &layout, packed);

	if (state->context->trail && (step != STEP_ENTRY || !row->frame))
		state->context->trail->is_broken = true;
	return step;
}

enum outcome {
	STACK_IS_WHOLE,
	STACK_IS_CUT,
	STACK_HAS_NEW_RUNTIME, /* which may know the frames that have been passed */
};

static enum outcome follow_stack(struct unwind_state *state, struct runtimes *runtimes,
				 struct process_runtimes *attached, struct buffer *packed)
{
	enum step step = STEP_TAKEN;

	state->registers = *state->context->registers;
	state->stack = state->context->stack;
	for (int depth = 0; step == STEP_TAKEN && depth < FRAME_LIMIT; depth++) {
		struct code_location location = unwind_locate(state);

		/* An address that is not code means that the last step went wrong. */
		if ((!location.mapping && depth) || packed->size > PACKED_BYTES_LIMIT)
			return STACK_IS_CUT;
		if (runtimes &&
		    runtimes_attach(runtimes, state->context, &location, state->registers.pc))
			return STACK_HAS_NEW_RUNTIME;
		step = attached ? runtimes_step(attached, state, &location, packed) : STEP_DECLINED;
		if (step == STEP_DECLINED)
			step = unwind_step_natively(state, &location, packed);
	}
	return step == STEP_ENTRY && !state->has_gap ? STACK_IS_WHOLE : STACK_IS_CUT;
}

static enum outcome unwind_once(struct unwind_state state, struct runtimes *runtimes,
				struct buffer *packed)
{
	struct process_runtimes *attached =
		runtimes ? runtimes_begin_sample(runtimes, state.context) : NULL;
	struct tail_calls tail_calls = { 0 };
	size_t from = packed->size;
	enum outcome outcome;

	state.tail_calls = &tail_calls;
	if (state.context->registers)
		outcome = follow_stack(&state, runtimes, attached, packed);
	else
		outcome = follow_callchain(&state, packed) ? STACK_IS_WHOLE : STACK_IS_CUT;
	if (outcome == STACK_HAS_NEW_RUNTIME) {
		buffer_truncate(packed, from);
		if (state.context->trail)
			trail_begin(state.context->trail);
		return outcome;
	}
	tail_calls_insert(&state, packed);
	if (!attached)
		return outcome;
	return runtimes_splice(attached, state.context, packed, from, outcome == STACK_IS_WHOLE)
		       ? STACK_IS_WHOLE
		       : STACK_IS_CUT;
}

bool unwind(struct objects *objects, struct runtimes *runtimes, struct address_space *address_space,
	    const struct user_context *context, struct buffer *packed)
{
	struct unwind_state state = { .objects = objects,
				      .address_space = address_space,
				      .context = context };
	enum outcome outcome;

	/* Only the samples of the BPF programs have a start_stack, to know their process by. */
	if (!context->start_stack || !context->registers || !context->is_native)
		runtimes = NULL;
	do
		outcome = unwind_once(state, runtimes, packed);
	while (outcome == STACK_HAS_NEW_RUNTIME);
	return outcome == STACK_IS_WHOLE;
}
