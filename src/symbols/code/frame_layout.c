/* Chooses among the ways to work out the layout of a frame, and applies the result. */
#include "symbols/code/frame_layout.h"

#include "symbols/code/epilogue.h"
#include "symbols/code/prologue.h"
#include "symbols/code/stubs.h"

/* Whether the function has put anything on the stack. */
static bool has_frame(const struct frame_layout *layout)
{
	return layout->kind && !symbolic_values_equal(layout->registers[REGISTER_STACK],
						      symbolic_value_of(VALUE_SUM, REGISTER_STACK,
									CALL_PUSH_BYTES));
}

static struct frame_layout layout_of_signal_frame(void)
{
	struct frame_layout layout = { .kind = LAYOUT_SIGNAL,
				       .pc = symbolic_value_of(VALUE_LOADED, REGISTER_STACK,
							       SIGNAL_FRAME_PC) };

	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		layout.registers[reg] =
			symbolic_value_of(VALUE_LOADED, REGISTER_STACK, signal_frame_offset(reg));
	return layout;
}

/*
 * The cases of a switch are reached by a computed jump, which cannot be followed from the
 * function's start. But in a loop a case leads back to that jump, and has the layout that holds
 * there.
 */
static struct frame_layout layout_at_switch(struct disassembler *code, uint64_t address,
					    uint64_t jump)
{
	if (!jump || code_function_start(code, jump) != code_function_start(code, address))
		return unknown_layout;

	struct frame_layout layout = follow_prologue(code, jump);

	return has_frame(&layout) ? layout : unknown_layout;
}

/* Tries the ways in order of how far they can be trusted. */
static struct frame_layout layout_of_function(struct disassembler *code, uint64_t address,
					      bool is_return_address)
{
	struct epilogue_scan scan = follow_to_return(code, address, is_return_address);

	if (scan.layout.kind && !scan.is_disputed)
		return scan.layout;

	struct frame_layout layout =
		follow_prologue(code, instruction_address(address, is_return_address));

	if (layout.kind || scan.is_disputed)
		return layout;
	layout = layout_at_switch(code, instruction_address(address, is_return_address),
				  scan.switch_jump);
	return layout.kind ? layout : scan.if_tail_call;
}

struct frame_layout frame_layout_find(struct disassembler *code, uint64_t address,
				      bool is_return_address)
{
	enum stub stub = stub_at(code, address, is_return_address);

	if (stub == STUB_SIGNAL_RETURN)
		return layout_of_signal_frame();
	if (stub == STUB_ENTRY)
		return (struct frame_layout){ .kind = LAYOUT_ENTRY };

	struct frame_layout layout = layout_of_function(code, address, is_return_address);

	layout.is_entry_in_child = stub == STUB_AFTER_CLONE;
	return layout;
}

struct frame_layout frame_layout_by_return(struct disassembler *code, uint64_t address,
					   bool is_return_address)
{
	struct epilogue_scan scan = follow_to_return(code, address, is_return_address);

	if (scan.layout.kind && !scan.is_disputed)
		return scan.layout;
	if (!scan.leaves_by_frame_pointer)
		return unknown_layout;

	/*
	 * Assume the usual frame of a frame pointer. HotSpot's stubs cannot be followed to a
	 * return: they reload every register first, and leave in odd ways to throw.
	 */
	struct frame_layout layout = { .kind = LAYOUT_CALLED,
				       .pc = symbolic_value_of(VALUE_LOADED, REGISTER_FRAME, 8) };

	layout.registers[REGISTER_FRAME] = symbolic_value_of(VALUE_LOADED, REGISTER_FRAME, 0);
	layout.registers[REGISTER_STACK] = symbolic_value_of(VALUE_SUM, REGISTER_FRAME, 16);
	return layout;
}

bool code_is_return_address(struct disassembler *code, uint64_t address)
{
	uint64_t callee;

	return code_follows_call(code, address, &callee) ||
	       stub_at(code, address, true) == STUB_SIGNAL_RETURN;
}

static uint64_t evaluate(struct symbolic_value value, const struct registers *registers,
			 const struct stack_copy *stack)
{
	uint64_t sum = registers->values[value.base] + (uint64_t)(int64_t)value.offset, loaded;

	if (value.kind == VALUE_SUM)
		return sum;
	if (value.kind == VALUE_LOADED && stack_copy_read(stack, sum, &loaded))
		return loaded;
	return 0;
}

bool frame_layout_apply(const struct frame_layout *layout, const struct registers *registers,
			const struct stack_copy *stack, struct registers *caller)
{
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		caller->values[reg] = evaluate(layout->registers[reg], registers, stack);
	caller->pc = strip_pointer_auth(evaluate(layout->pc, registers, stack));
	/*
	 * If the jump was really a switch, the stack was aligned as for a call, and popping a
	 * return address has left it off by one word.
	 */
	if (layout->assumes_tail_call && caller->values[REGISTER_STACK] % STACK_ALIGNMENT)
		return false;
	return caller->pc && caller->values[REGISTER_STACK];
}
