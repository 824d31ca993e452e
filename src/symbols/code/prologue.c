/* Follows code from its function's start. */
#include "symbols/code/prologue.h"

#include "symbols/code/epilogue.h"

/* How many bytes before an address a function with no symbol may start. */
#define LOOK_BACK 8192
/* Decoding that starts inside an instruction falls into step well within this many bytes. */
#define RESYNC_BYTES 64

/* The slot in which a path from a function's start has saved a register, or NULL. */
static const struct save_slot *find_save(const struct code_path *path, int reg)
{
	struct symbolic_value stack_pointer = path->registers[REGISTER_STACK];

	for (const struct save_slot *slot = path->slots; slot < path->slots + path->slot_count;
	     slot++) {
		bool is_popped =
			is_on_stack(stack_pointer) && slot->address.offset < stack_pointer.offset;

		if (is_on_stack(slot->address) && !is_popped &&
		    symbolic_values_equal(slot->content, symbolic_value_of(VALUE_SUM, reg, 0)))
			return slot;
	}
	return NULL;
}

/* Where the value that a register had at the function's start is now, in terms of `base`. */
static struct symbolic_value find_saved(const struct code_path *path, int reg, int base)
{
	const struct save_slot *slot = find_save(path, reg);

	if (slot)
		return symbolic_value_of(VALUE_LOADED, base,
					 (int64_t)slot->address.offset -
						 path->registers[base].offset);
	if (symbolic_values_equal(path->registers[reg], symbolic_value_of(VALUE_SUM, reg, 0)))
		return path->registers[reg];
	return (struct symbolic_value){ .kind = VALUE_UNKNOWN };
}

/* The layout that a path from a function's start has built. */
static struct frame_layout layout_so_far(const struct code_path *path)
{
	struct frame_layout layout = { .kind = LAYOUT_CALLED };
	/* A frame pointer holds on every path, even after alloca(). It points to the caller's. */
	bool has_frame_pointer =
		is_on_stack(path->registers[REGISTER_FRAME]) &&
		symbolic_values_equal(find_saved(path, REGISTER_FRAME, REGISTER_FRAME),
				      symbolic_value_of(VALUE_LOADED, REGISTER_FRAME, 0));
	int base = has_frame_pointer ? REGISTER_FRAME : REGISTER_STACK;
	int64_t depth = -(int64_t)path->registers[base].offset;

	if (!is_on_stack(path->registers[base]))
		return unknown_layout;
	for (int reg = 0; reg < REGISTER_COUNT; reg++) {
		if (is_callee_saved(reg))
			layout.registers[reg] = find_saved(path, reg, base);
	}
	layout.registers[REGISTER_STACK] =
		symbolic_value_of(VALUE_SUM, base, depth + CALL_PUSH_BYTES);
	if (REGISTER_RETURN_IS_ON_STACK)
		layout.pc = symbolic_value_of(VALUE_LOADED, base, depth);
	else
		layout.pc = find_saved(path, REGISTER_RETURN, base);
	return layout.pc.kind == VALUE_UNKNOWN ? unknown_layout : layout;
}

/*
 * Whether a path that makes a call could have begun at a function's start. The stack is aligned at
 * every call, so on x86-64 a path from the middle of a function is off by the return address. On
 * arm64, such a path has not saved the link register.
 */
static bool has_built_frame(const struct code_path *path)
{
	struct symbolic_value stack_pointer = path->registers[REGISTER_STACK];

	if (!REGISTER_RETURN_IS_ON_STACK)
		return find_save(path, REGISTER_RETURN);
	if (is_on_stack(stack_pointer))
		return -(int64_t)stack_pointer.offset % STACK_ALIGNMENT == CALL_PUSH_BYTES;
	return layout_so_far(path).kind;
}

/*
 * Whether the path has left the function that covers `start` and `inside`: by a tail call, or past
 * a call that never returns.
 */
static bool has_left_function(const struct code_paths *paths, uint64_t start, uint64_t inside)
{
	uint64_t address = paths->path.address;
	uint64_t function = code_function_start(paths->code, start);

	if (code_function_start(paths->code, address) != function)
		return true;
	return !function && (address < start || address > inside + LOOK_BACK);
}

/* The layout just before the instruction that covers `address`, if `start` leads there. */
static struct frame_layout follow_from_start(struct disassembler *code, uint64_t start,
					     uint64_t address, bool is_known_start)
{
	struct frame_layout layout = unknown_layout;
	struct code_paths paths;
	bool is_start = is_known_start, is_refuted = false;

	paths_begin(&paths, code, start, false);
	while (!is_refuted && paths_next(&paths)) {
		const struct code_path *path = &paths.path;
		struct symbolic_value stack_pointer = path->registers[REGISTER_STACK];

		/* A path from a function's start never pops more than it has pushed. */
		is_refuted = is_on_stack(stack_pointer) && stack_pointer.offset > 0;
		if (paths.opcode.flow == FLOW_CALL && !path->calls && !is_known_start) {
			is_start = true;
			is_refuted |= !has_built_frame(path);
		}
		if (address - path->address < paths.opcode.size) {
			struct frame_layout found = layout_so_far(path);

			/* Paths disagree after a loop that probes a large frame, page by page. */
			if (layout.kind)
				is_refuted |= !symbolic_values_equal(found.pc, layout.pc);
			else
				layout = found;
		}
		if (has_left_function(&paths, start, address) || calls_noreturn(&paths))
			paths_abandon(&paths);
	}
	paths_free(&paths);
	return is_start && !is_refuted && !code_is_exhausted(code) ? layout : unknown_layout;
}

/*
 * Tries each address where a function could start, nearest first. Those are the instructions that
 * the one before does not fall through to, or that follow a call.
 */
static struct frame_layout search_for_start(struct disassembler *code, uint64_t address)
{
	VECTOR(uint64_t) starts = { 0 };
	struct frame_layout layout = unknown_layout;
	uint64_t next = address - MIN(address - code->start, LOOK_BACK);
	uint64_t synchronised = next == code->start ? next : next + RESYNC_BYTES;
	bool may_start = true;

	if (address < code->start || address >= code->end)
		return unknown_layout;
	while (next <= address) {
		struct opcode opcode;

		/* The gap between two sections is filled with zeroes. */
		if ((may_start && REGISTER_RETURN_IS_ON_STACK && code_matches(code, next, "", 1)) ||
		    !code_decode(code, next, &opcode)) {
			next++;
			continue;
		}
		if (!opcode.is_padding) {
			if (may_start && next >= synchronised)
				vector_push(&starts, next);
			may_start = opcode.flow != FLOW_NEXT && opcode.flow != FLOW_BRANCH;
		}
		next += opcode.size;
	}
	for (size_t i = starts.count; i-- && !layout.kind;) {
		/* The address is in no symbol, so its function starts after the last one. */
		if (code_function_start(code, starts.items[i]))
			break;
		layout = follow_from_start(code, starts.items[i], address, false);
	}
	vector_free(&starts);
	return layout;
}

struct frame_layout follow_prologue(struct disassembler *code, uint64_t address)
{
	uint64_t offset;
	const char *name = symbol_table_find(code->symbols, address, &offset);

	if (!name)
		return search_for_start(code, address);
	/* The unlikely part of a function has a symbol of its own, but is jumped to. */
	if (strstr(name, ".cold"))
		return unknown_layout;
	return follow_from_start(code, address - offset, address, true);
}
