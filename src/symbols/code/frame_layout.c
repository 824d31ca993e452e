/* Works out the layout of a stack frame from machine code. */
#include "symbols/code/frame_layout.h"

#include "symbols/code/stubs.h"

#define STACK_ALIGNMENT 16
/* How many more calls a path may step over than the first that returned, to dispute it. */
#define SECOND_OPINION_CALLS 3
/* A function with more instructions than this is taken to return. */
#define NORETURN_LIMIT 256
/* How far before an address a function with no symbol may start. */
#define LOOK_BACK 8192
/* Decoding that starts inside an instruction falls into step well within this many bytes. */
#define SETTLING_BYTES 64

static const struct frame_layout unknown = { .kind = LAYOUT_UNKNOWN };

static bool is_on_stack(struct term term)
{
	return term.kind == TERM_SUM && term.base == REGISTER_STACK;
}

/*
 * Code that seems to follow a call that never returns is usually the next function. That function
 * would return with the stack just as it was at the call, as if the caller had no frame at all.
 * Compare the result with 0: above it, the frame is real.
 */
static int64_t frame_size_at_calls(const struct code_path *path, struct term frame_address)
{
	if (path->shallowest_call.kind == TERM_UNKNOWN ||
	    path->shallowest_call.base != frame_address.base)
		return INT64_MAX;
	return (int64_t)frame_address.offset - CALL_PUSH_BYTES - path->shallowest_call.offset;
}

/* The layout that a path has shown by arriving at a return. */
static struct frame_layout layout_at_return(const struct code_paths *paths)
{
	struct code_path path = paths->path;

	if (REGISTER_RETURN_IS_ON_STACK)
		path_pop(&path, REGISTER_RETURN);

	struct frame_layout layout = { .kind = LAYOUT_CALLED,
				       .pc = path.registers[REGISTER_RETURN] };
	struct term frame_address = path.registers[REGISTER_STACK];

	if (frame_address.kind != TERM_SUM || layout.pc.kind == TERM_UNKNOWN ||
	    (is_on_stack(frame_address) && frame_address.offset < CALL_PUSH_BYTES))
		return unknown;
	for (int reg = 0; reg < REGISTER_COUNT; reg++) {
		if (is_callee_saved(reg))
			layout.registers[reg] = path.registers[reg];
	}
	layout.registers[REGISTER_STACK] = frame_address;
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
		struct term stack_pointer = paths.path.registers[REGISTER_STACK];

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

static bool ends_in_call(const struct code_paths *paths)
{
	return paths->opcode.flow == FLOW_CALL && never_returns(paths->code, paths->opcode.target);
}

static bool is_own_return(const struct code_paths *paths, const struct frame_layout *layout)
{
	const struct code_path *path = &paths->path;
	int64_t size = frame_size_at_calls(path, layout->registers[REGISTER_STACK]);

	/* GCC does make calls with no frame, to leaves that it knows to need no alignment. */
	if (!size)
		return path->shallowest_callee && is_leaf(paths->code, path->shallowest_callee);
	return size > 0;
}

/* What the code from an address onwards has shown. */
struct outlook {
	struct frame_layout layout;
	bool leaves_by_frame_pointer; /* a path with no further call sets the stack pointer to it */
	bool is_disputed;	      /* two paths return with different stacks */
	uint64_t switch_jump;	      /* a computed jump that is made in the same frame, or 0 */
	struct frame_layout if_tail_call; /* what holds if a computed jump is a tail call */
};

static void note_return(const struct code_paths *paths, struct outlook *outlook)
{
	struct frame_layout layout = layout_at_return(paths);
	struct term found = layout.registers[REGISTER_STACK];
	struct term known = outlook->layout.registers[REGISTER_STACK];

	if (!layout.kind || !is_own_return(paths, &layout))
		return;
	if (!outlook->layout.kind)
		outlook->layout = layout;
	else if (found.base == known.base && found.offset != known.offset)
		outlook->is_disputed = true;
}

static void note_computed_jump(const struct code_paths *paths, struct outlook *outlook)
{
	if (!outlook->switch_jump && terms_equal(paths->path.registers[REGISTER_STACK],
						 term_of(TERM_SUM, REGISTER_STACK, 0)))
		outlook->switch_jump = paths->path.address;
	if (outlook->if_tail_call.kind || !REGISTER_RETURN_IS_ON_STACK)
		return;

	struct frame_layout layout = layout_at_return(paths);

	layout.assumes_tail_call = true;
	if (layout.kind && is_own_return(paths, &layout))
		outlook->if_tail_call = layout;
}

static bool restores_from_frame_pointer(const struct opcode *opcode)
{
	const struct move *move = opcode->moves;

	return opcode->move_count && move->kind == MOVE_ADD && move->reg == REGISTER_STACK &&
	       move->base == REGISTER_FRAME && !move->offset;
}

static struct outlook follow_to_return(struct disassembler *code, uint64_t address, bool is_return)
{
	struct outlook outlook = { 0 };
	struct code_paths paths;
	uint64_t callee;
	uint32_t call_limit = UINT32_MAX;

	if (is_return && code_follows_call(code, address, &callee) && never_returns(code, callee))
		return outlook;
	paths_begin(&paths, code, address, is_return);
	while (paths_next(&paths) && paths.path.calls <= call_limit) {
		if (paths.path.calls == is_return && restores_from_frame_pointer(&paths.opcode))
			outlook.leaves_by_frame_pointer = true;
		if (paths.opcode.flow == FLOW_RETURN)
			note_return(&paths, &outlook);
		else if (paths.opcode.flow == FLOW_COMPUTED_JUMP)
			note_computed_jump(&paths, &outlook);
		else if (ends_in_call(&paths))
			paths_abandon(&paths);
		if (!outlook.layout.kind || call_limit != UINT32_MAX)
			continue;
		/* With no call on the way, there is no doubt. Otherwise other paths must agree. */
		if (!paths.path.calls)
			break;
		call_limit = paths.path.calls + SECOND_OPINION_CALLS;
	}
	paths_free(&paths);
	return outlook;
}

/* The slot in which a path from a function's start has saved a register, or NULL. */
static const struct save_slot *find_save(const struct code_path *path, int reg)
{
	struct term stack_pointer = path->registers[REGISTER_STACK];

	for (const struct save_slot *slot = path->slots; slot < path->slots + path->slot_count;
	     slot++) {
		bool is_popped =
			is_on_stack(stack_pointer) && slot->address.offset < stack_pointer.offset;

		if (is_on_stack(slot->address) && !is_popped &&
		    terms_equal(slot->content, term_of(TERM_SUM, reg, 0)))
			return slot;
	}
	return NULL;
}

/* Where the value that a register had at the function's start is now, in terms of `base`. */
static struct term find_saved(const struct code_path *path, int reg, int base)
{
	const struct save_slot *slot = find_save(path, reg);

	if (slot)
		return term_of(TERM_LOADED, base,
			       (int64_t)slot->address.offset - path->registers[base].offset);
	if (terms_equal(path->registers[reg], term_of(TERM_SUM, reg, 0)))
		return path->registers[reg];
	return (struct term){ .kind = TERM_UNKNOWN };
}

/* The layout that a path from a function's start has built. */
static struct frame_layout layout_so_far(const struct code_path *path)
{
	struct frame_layout layout = { .kind = LAYOUT_CALLED };
	/* A frame pointer holds on every path, even after alloca(). It points to the caller's. */
	bool has_frame_pointer = is_on_stack(path->registers[REGISTER_FRAME]) &&
				 terms_equal(find_saved(path, REGISTER_FRAME, REGISTER_FRAME),
					     term_of(TERM_LOADED, REGISTER_FRAME, 0));
	int base = has_frame_pointer ? REGISTER_FRAME : REGISTER_STACK;
	int64_t depth = -(int64_t)path->registers[base].offset;

	if (!is_on_stack(path->registers[base]))
		return unknown;
	for (int reg = 0; reg < REGISTER_COUNT; reg++) {
		if (is_callee_saved(reg))
			layout.registers[reg] = find_saved(path, reg, base);
	}
	layout.registers[REGISTER_STACK] = term_of(TERM_SUM, base, depth + CALL_PUSH_BYTES);
	if (REGISTER_RETURN_IS_ON_STACK)
		layout.pc = term_of(TERM_LOADED, base, depth);
	else
		layout.pc = find_saved(path, REGISTER_RETURN, base);
	return layout.pc.kind == TERM_UNKNOWN ? unknown : layout;
}

/*
 * Whether a path that makes a call could have begun at a function's start. The stack is aligned at
 * every call, so on x86-64 a path from the middle of a function is off by the return address. On
 * arm64, such a path has not saved the link register.
 */
static bool has_built_frame(const struct code_path *path)
{
	struct term stack_pointer = path->registers[REGISTER_STACK];

	if (!REGISTER_RETURN_IS_ON_STACK)
		return find_save(path, REGISTER_RETURN);
	if (is_on_stack(stack_pointer))
		return -(int64_t)stack_pointer.offset % STACK_ALIGNMENT == CALL_PUSH_BYTES;
	return layout_so_far(path).kind;
}

/* By a tail call, or past a call that never returns. The function covers both addresses. */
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
	struct frame_layout layout = unknown;
	struct code_paths paths;
	bool is_start = is_known_start, is_refuted = false;

	paths_begin(&paths, code, start, false);
	while (!is_refuted && paths_next(&paths)) {
		const struct code_path *path = &paths.path;
		struct term stack_pointer = path->registers[REGISTER_STACK];

		is_refuted = is_on_stack(stack_pointer) && stack_pointer.offset > 0;
		if (paths.opcode.flow == FLOW_CALL && !path->calls && !is_known_start) {
			is_start = true;
			is_refuted |= !has_built_frame(path);
		}
		if (address - path->address < paths.opcode.size) {
			struct frame_layout found = layout_so_far(path);

			/* Paths disagree after a loop that probes a large frame, page by page. */
			if (layout.kind)
				is_refuted |= !terms_equal(found.pc, layout.pc);
			else
				layout = found;
		}
		if (has_left_function(&paths, start, address) || ends_in_call(&paths))
			paths_abandon(&paths);
	}
	paths_free(&paths);
	return is_start && !is_refuted && !code_is_exhausted(code) ? layout : unknown;
}

/* Tries each place where a function could start, nearest first: those that nothing runs into. */
static struct frame_layout search_for_start(struct disassembler *code, uint64_t address)
{
	VECTOR(uint64_t) starts = { 0 };
	struct frame_layout layout = unknown;
	uint64_t next = address - MIN(address - code->start, LOOK_BACK);
	uint64_t settled = next == code->start ? next : next + SETTLING_BYTES;
	bool may_start = true;

	if (address < code->start || address >= code->end)
		return unknown;
	while (next <= address) {
		struct opcode opcode;

		/* The gap between two sections is filled with zeroes. */
		if ((may_start && REGISTER_RETURN_IS_ON_STACK && code_matches(code, next, "", 1)) ||
		    !code_decode(code, next, &opcode)) {
			next++;
			continue;
		}
		if (!opcode.is_padding) {
			if (may_start && next >= settled)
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

static struct frame_layout follow_prologue(struct disassembler *code, uint64_t address)
{
	uint64_t offset;
	const char *name = symbol_table_find(code->symbols, address, &offset);

	if (!name)
		return search_for_start(code, address);
	/* The unlikely part of a function has a symbol of its own, but is jumped to. */
	if (strstr(name, ".cold"))
		return unknown;
	return follow_from_start(code, address - offset, address, true);
}

static bool has_frame(const struct frame_layout *layout)
{
	return layout->kind && !terms_equal(layout->registers[REGISTER_STACK],
					    term_of(TERM_SUM, REGISTER_STACK, CALL_PUSH_BYTES));
}

static struct frame_layout layout_of_signal_frame(void)
{
	struct frame_layout layout = {
		.kind = LAYOUT_SIGNAL, .pc = term_of(TERM_LOADED, REGISTER_STACK, SIGNAL_FRAME_PC)
	};

	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		layout.registers[reg] =
			term_of(TERM_LOADED, REGISTER_STACK, signal_frame_offset(reg));
	return layout;
}

/* The cases of a switch cannot be reached from the start, but in a loop they lead back to it. */
static struct frame_layout layout_at_switch(struct disassembler *code, uint64_t address,
					    uint64_t jump)
{
	if (!jump || code_function_start(code, jump) != code_function_start(code, address))
		return unknown;

	struct frame_layout layout = follow_prologue(code, jump);

	return has_frame(&layout) ? layout : unknown;
}

static struct frame_layout layout_of_function(struct disassembler *code, uint64_t address,
					      bool is_return)
{
	struct outlook outlook = follow_to_return(code, address, is_return);

	if (outlook.layout.kind && !outlook.is_disputed)
		return outlook.layout;

	struct frame_layout layout = follow_prologue(code, address - is_return);

	if (layout.kind || outlook.is_disputed)
		return layout;
	layout = layout_at_switch(code, address - is_return, outlook.switch_jump);
	return layout.kind ? layout : outlook.if_tail_call;
}

struct frame_layout frame_layout_find(struct disassembler *code, uint64_t address, bool is_return)
{
	enum stub stub = stub_at(code, address, is_return);

	if (stub == STUB_SIGNAL_RETURN)
		return layout_of_signal_frame();
	if (stub == STUB_ENTRY)
		return (struct frame_layout){ .kind = LAYOUT_ENTRY };

	struct frame_layout layout = layout_of_function(code, address, is_return);

	layout.is_entry_in_child = stub == STUB_AFTER_CLONE;
	return layout;
}

struct frame_layout frame_layout_by_return(struct disassembler *code, uint64_t address,
					   bool is_return)
{
	struct outlook outlook = follow_to_return(code, address, is_return);

	if (outlook.layout.kind && !outlook.is_disputed)
		return outlook.layout;
	if (!outlook.leaves_by_frame_pointer)
		return unknown;

	/* HotSpot's stubs reload every register first, and leave in odd ways to throw. */
	struct frame_layout layout = { .kind = LAYOUT_CALLED,
				       .pc = term_of(TERM_LOADED, REGISTER_FRAME, 8) };

	layout.registers[REGISTER_FRAME] = term_of(TERM_LOADED, REGISTER_FRAME, 0);
	layout.registers[REGISTER_STACK] = term_of(TERM_SUM, REGISTER_FRAME, 16);
	return layout;
}

bool is_return_address(struct disassembler *code, uint64_t address)
{
	uint64_t callee;

	return code_follows_call(code, address, &callee) ||
	       stub_at(code, address, true) == STUB_SIGNAL_RETURN;
}

static uint64_t evaluate(struct term term, const struct registers *registers,
			 const struct stack_copy *stack)
{
	uint64_t sum = registers->values[term.base] + (uint64_t)(int64_t)term.offset, loaded;

	if (term.kind == TERM_SUM)
		return sum;
	if (term.kind == TERM_LOADED && stack_copy_read(stack, sum, &loaded))
		return loaded;
	return 0;
}

bool frame_layout_apply(const struct frame_layout *layout, const struct registers *registers,
			const struct stack_copy *stack, struct registers *caller)
{
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		caller->values[reg] = evaluate(layout->registers[reg], registers, stack);
	caller->pc = plain_code_address(evaluate(layout->pc, registers, stack));
	/* At a switch, the stack is as aligned as at a call, and so this is off by one word. */
	if (layout->assumes_tail_call && caller->values[REGISTER_STACK] % STACK_ALIGNMENT)
		return false;
	return caller->pc && caller->values[REGISTER_STACK];
}
