/* Walks a copied user stack, or checks a chain that the kernel has walked. */
#include "symbols/unwind/unwind.h"

#include <dwarf.h>

#include "symbols/unwind/expression.h"
#include "symbols/unwind/no_rules.h"
#include "symbols/unwind/tail_calls.h"

#define FRAME_LIMIT 1024

enum recovery {
	RECOVERED,
	UNDEFINED,
	UNREADABLE,
};

/* Leaves the value alone unless the rules say where the caller's is. */
static enum recovery recover(Dwarf_Frame *rules, const struct expression_context *context,
			     int number, uint64_t *value)
{
	Dwarf_Op scratch[3], *operations;
	size_t count;
	uint64_t result;
	bool is_value;

	if (dwarf_frame_register(rules, number, scratch, &operations, &count))
		return UNREADABLE;
	if (!count)
		return operations ? UNDEFINED : RECOVERED;
	if (!expression_evaluate(context, operations, count, &result, &is_value))
		return UNREADABLE;
	if (is_value)
		*value = result;
	return is_value || stack_copy_read(context->stack, result, value) ? RECOVERED : UNREADABLE;
}

static enum step step_by_rules(struct walk *walk, Dwarf_Frame *rules, uint64_t changed_registers)
{
	struct expression_context context = { .registers = &walk->registers,
					      .stack = &walk->context->stack };
	struct registers caller = walk->registers;
	bool is_signal, is_value;
	int return_column = dwarf_frame_info(rules, NULL, NULL, &is_signal);
	Dwarf_Op *operations;
	size_t count;

	if (return_column < 0 || return_column >= REGISTER_COUNT ||
	    dwarf_frame_cfa(rules, &operations, &count) ||
	    !expression_evaluate(&context, operations, count, &context.frame_address, &is_value))
		return STEP_FAILED;
	caller.values[REGISTER_STACK] = context.frame_address;
	for (int number = 0; number < REGISTER_COUNT; number++) {
		if (!(changed_registers >> number & 1) && number != return_column)
			continue;

		enum recovery recovery = recover(rules, &context, number, &caller.values[number]);

		if (number == return_column && recovery != RECOVERED)
			return recovery == UNDEFINED ? STEP_ENTRY : STEP_FAILED;
	}
	caller.pc = caller.values[return_column];
	walk->is_return = !is_signal;

	return walk_arrive(walk, &caller);
}

static bool is_signal_frame(Dwarf_Frame *rules)
{
	bool is_signal = false;

	if (rules)
		dwarf_frame_info(rules, NULL, NULL, &is_signal);
	return is_signal;
}

static bool rules_use_frame_pointer(Dwarf_Frame *rules)
{
	Dwarf_Op *operations;
	size_t count;

	/* A frame that realigns the stack has a longer expression, which starts from it too. */
	if (dwarf_frame_cfa(rules, &operations, &count) || !count)
		return false;
	return operations->atom == DW_OP_breg0 + REGISTER_FRAME ||
	       (operations->atom == DW_OP_bregx && operations->number == REGISTER_FRAME);
}

enum link {
	LINK_SOUND,
	LINK_UNKNOWN, /* the code cannot be seen */
	LINK_SKIPS,
};

/* Whether the frame pointer at a place leads to its own caller. */
static enum link judge_link(const struct walk *walk, const struct place *place)
{
	if (!place->image)
		return LINK_UNKNOWN;

	Dwarf_Frame *rules = image_rules(place->image, place->address - walk->is_return);

	if ((rules && rules_use_frame_pointer(rules)) || sets_frame_pointer(walk, place))
		return LINK_SOUND;
	/* arm64's rules, and Go's, start from the stack pointer even where there is a frame
	 * pointer. */
	if (place->function || (rules && REGISTER_RETURN_IS_ON_STACK))
		return LINK_SKIPS;
	return LINK_UNKNOWN;
}

/* The kernel follows frame pointers blindly, so its chain is good only while it stays in code. */
static bool follow_chain(struct walk *walk, struct buffer *packed)
{
	const struct user_context *context = walk->context;
	struct place callee = { 0 };
	enum link link = LINK_SOUND;
	bool is_entry = false;

	for (uint32_t depth = 0; depth < MIN(context->chain_length, FRAME_LIMIT); depth++) {
		walk->registers.pc = context->chain[depth];
		walk->is_return = depth;

		struct place place = walk_locate(walk);

		if (!place.mapping && (callee.mapping || !walk->registers.pc))
			break;
		if (link == LINK_SKIPS)
			walk_mark_gap(walk, &callee, packed);
		walk->has_gap |= link == LINK_UNKNOWN;
		is_entry = walk_is_at_entry(walk, &place);
		walk_pack(walk, &place, walk->is_return, packed);
		if (depth + 1 < context->chain_length)
			link = judge_link(walk, &place);
		callee = place;
	}
	return is_entry && !walk->has_gap;
}

/* Packs the frames at the place, and moves to their caller. */
static enum step step_out(struct walk *walk, const struct place *place, struct buffer *packed)
{
	uint64_t address = place->address - walk->is_return;
	Dwarf_Frame *rules = place->image ? image_rules(place->image, address) : NULL;
	struct frame_layout layout = { .kind = LAYOUT_UNKNOWN };
	struct walk before = *walk;
	enum step step = STEP_FAILED;
	bool lacks_rules = false;

	if (!walk->context->is_native || walk_switches_stacks(walk, place))
		step = STEP_FAILED;
	else if (walk_is_at_entry(walk, place))
		step = STEP_ENTRY;
	else if (rules)
		step = step_by_rules(walk, rules, image_changed_registers(place->image, address));
	else
		lacks_rules = true;
	if (lacks_rules)
		layout = decoded_layout(walk, place);

	/* A signal handler returns to the start of a trampoline that never called it. */
	bool is_trampoline = is_signal_frame(rules) || layout.kind == LAYOUT_SIGNAL;

	walk_pack(&before, place, before.is_return && !is_trampoline, packed);
	return lacks_rules ? step_without_rules(walk, place, &layout, packed) : step;
}

static bool follow_stack(struct walk *walk, struct buffer *packed)
{
	enum step step = STEP_TAKEN;

	walk->registers = *walk->context->registers;
	for (int depth = 0; step == STEP_TAKEN && depth < FRAME_LIMIT; depth++) {
		struct place place = walk_locate(walk);

		/* An address that is not code means that the last step went wrong. */
		if (!place.mapping && depth)
			return false;
		step = step_out(walk, &place, packed);
	}
	return step == STEP_ENTRY && !walk->has_gap;
}

bool unwind(struct objects *objects, struct space *space, const struct user_context *context,
	    struct buffer *packed)
{
	struct tail_calls tail_calls = { 0 };
	struct walk walk = {
		.objects = objects, .space = space, .context = context, .tail_calls = &tail_calls
	};
	bool is_whole =
		context->registers ? follow_stack(&walk, packed) : follow_chain(&walk, packed);

	tail_calls_insert(&walk, packed);
	return is_whole;
}
