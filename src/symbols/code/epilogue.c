/* Follows code to its function's return. */
#include "symbols/code/epilogue.h"

/* After one path has returned, others that step over up to this many more calls must agree. */
#define CROSS_CHECK_CALLS 3
/* A function with more instructions than this is taken to return. */
#define NORETURN_LIMIT 256

/*
 * How large the frame was at the path's shallowest call, or INT64_MAX if that is not known. What
 * follows a call that never returns is usually the next function. That function would return with
 * the stack just as it was at the call, as if the caller had no frame at all. So only a size above
 * 0 shows a real frame.
 */
static int64_t frame_size_at_calls(const struct code_path *path, struct symbolic_value cfa)
{
	if (path->shallowest_call.kind == VALUE_UNKNOWN || path->shallowest_call.base != cfa.base)
		return INT64_MAX;
	return (int64_t)cfa.offset - CALL_PUSH_BYTES - path->shallowest_call.offset;
}

/* The layout that a path has shown by arriving at a return. */
static struct frame_layout layout_at_return(const struct code_paths *paths)
{
	struct code_path path = paths->path;

	if (REGISTER_RETURN_IS_ON_STACK)
		path_pop(&path, REGISTER_RETURN);

	struct frame_layout layout = { .kind = LAYOUT_CALLED,
				       .pc = path.registers[REGISTER_RETURN] };
	struct symbolic_value cfa = path.registers[REGISTER_STACK];

	if (cfa.kind != VALUE_SUM || layout.pc.kind == VALUE_UNKNOWN ||
	    (is_on_stack(cfa) && cfa.offset < CALL_PUSH_BYTES))
		return unknown_layout;
	for (int reg = 0; reg < REGISTER_COUNT; reg++) {
		if (is_callee_saved(reg))
			layout.registers[reg] = path.registers[reg];
	}
	layout.registers[REGISTER_STACK] = cfa;
	return layout;
}

static bool is_leaf(struct disassembler *code, uint64_t function)
{
	struct code_paths paths;
	bool returns = false, calls = false;

	paths_begin(&paths, code, function, false);
	while (!calls && paths_next(&paths)) {
		returns |= paths.opcode.flow == FLOW_RETURN;
		calls = paths.opcode.flow == FLOW_CALL || paths.opcode.is_tail_call;
	}
	paths_free(&paths);
	return returns && !calls;
}

/* Whether every path through a function is seen to end in something other than a return. */
static bool never_returns(struct disassembler *code, uint64_t function)
{
	struct code_paths paths;
	bool may_return = false;

	if (!function)
		return false;
	paths_begin(&paths, code, function, false);
	for (size_t count = 0; !may_return && paths_next(&paths); count++) {
		struct symbolic_value stack_pointer = paths.path.registers[REGISTER_STACK];

		/* Any other return is that of a function that a path has fallen into. */
		if (paths.opcode.flow == FLOW_RETURN)
			may_return = !is_on_stack(stack_pointer) || !stack_pointer.offset;
		else
			may_return = paths.opcode.flow == FLOW_COMPUTED_JUMP;
		may_return |= count == NORETURN_LIMIT;
	}
	may_return |= paths.is_incomplete;
	paths_free(&paths);
	return !may_return;
}

bool calls_noreturn(const struct code_paths *paths)
{
	return paths->opcode.flow == FLOW_CALL && never_returns(paths->code, paths->opcode.target);
}

/* Whether a path's return is of the function that it began in, and not of one that it fell into. */
static bool is_own_return(const struct code_paths *paths, const struct frame_layout *layout)
{
	const struct code_path *path = &paths->path;
	int64_t size = frame_size_at_calls(path, layout->registers[REGISTER_STACK]);

	/* GCC does make calls with no frame, to leaves that it knows to need no alignment. */
	if (!size)
		return path->shallowest_callee && is_leaf(paths->code, path->shallowest_callee);
	return size > 0;
}

static void note_return(const struct code_paths *paths, struct epilogue_scan *scan)
{
	struct frame_layout layout = layout_at_return(paths);
	struct symbolic_value found = layout.registers[REGISTER_STACK];
	struct symbolic_value known = scan->layout.registers[REGISTER_STACK];

	if (!layout.kind || !is_own_return(paths, &layout))
		return;
	if (!scan->layout.kind)
		scan->layout = layout;
	else if (found.base == known.base && found.offset != known.offset)
		scan->is_disputed = true;
}

static void note_computed_jump(const struct code_paths *paths, struct epilogue_scan *scan)
{
	if (!scan->switch_jump &&
	    symbolic_values_equal(paths->path.registers[REGISTER_STACK],
				  symbolic_value_of(VALUE_SUM, REGISTER_STACK, 0)))
		scan->switch_jump = paths->path.address;
	if (scan->if_tail_call.kind || !REGISTER_RETURN_IS_ON_STACK)
		return;

	struct frame_layout layout = layout_at_return(paths);

	layout.assumes_tail_call = true;
	if (layout.kind && is_own_return(paths, &layout))
		scan->if_tail_call = layout;
}

static bool restores_from_frame_pointer(const struct opcode *opcode)
{
	const struct move *move = opcode->moves;

	return opcode->move_count && move->kind == MOVE_ADD && move->reg == REGISTER_STACK &&
	       move->base == REGISTER_FRAME && !move->offset;
}

struct epilogue_scan follow_to_return(struct disassembler *code, uint64_t address,
				      bool is_return_address)
{
	struct epilogue_scan scan = { 0 };
	struct code_paths paths;
	uint64_t callee;
	uint32_t call_limit = UINT32_MAX;
	/* From a return address, every path begins by stepping over that call. */
	uint32_t initial_calls = is_return_address ? 1 : 0;

	if (is_return_address && code_follows_call(code, address, &callee) &&
	    never_returns(code, callee))
		return scan;
	paths_begin(&paths, code, address, is_return_address);
	while (paths_next(&paths) && paths.path.calls <= call_limit) {
		if (paths.path.calls == initial_calls && restores_from_frame_pointer(&paths.opcode))
			scan.leaves_by_frame_pointer = true;
		if (paths.opcode.flow == FLOW_RETURN)
			note_return(&paths, &scan);
		else if (paths.opcode.flow == FLOW_COMPUTED_JUMP)
			note_computed_jump(&paths, &scan);
		else if (calls_noreturn(&paths))
			paths_abandon(&paths);
		if (!scan.layout.kind || call_limit != UINT32_MAX)
			continue;
		/* With no call on the way, there is no doubt. Otherwise other paths must agree. */
		if (!paths.path.calls)
			break;
		call_limit = paths.path.calls + CROSS_CHECK_CALLS;
	}
	paths_free(&paths);
	return scan;
}
