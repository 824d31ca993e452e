/* Executes machine code symbolically, along every path. */
#include "symbols/code/code_paths.h"

#define PENDING_LIMIT 1024

/*
 * An instruction is visited again if the stack pointer differs, since the first path to it may be
 * one that is never taken. The limit ends a loop that grows the stack.
 */
#define VISIT_LIMIT 2

struct visit {
	struct symbolic_value stack_pointer;
	uint32_t count;
};

struct symbolic_value symbolic_value_of(enum symbolic_kind kind, int base, int64_t offset)
{
	if (offset < INT32_MIN || offset > INT32_MAX)
		return (struct symbolic_value){ .kind = VALUE_UNKNOWN };
	return (struct symbolic_value){ .kind = kind,
					.base = (uint8_t)base,
					.offset = (int32_t)offset };
}

bool symbolic_values_equal(struct symbolic_value a, struct symbolic_value b)
{
	return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

static struct symbolic_value add(struct symbolic_value value, int64_t offset)
{
	if (!offset)
		return value;
	if (value.kind != VALUE_SUM)
		return (struct symbolic_value){ .kind = VALUE_UNKNOWN };
	return symbolic_value_of(VALUE_SUM, value.base, value.offset + offset);
}

static struct save_slot *find_slot(struct code_path *path, struct symbolic_value address)
{
	for (uint32_t i = 0; i < path->slot_count; i++) {
		if (symbolic_values_equal(path->slots[i].address, address))
			return &path->slots[i];
	}
	return NULL;
}

static struct symbolic_value load(struct code_path *path, struct symbolic_value address)
{
	if (address.kind != VALUE_SUM)
		return (struct symbolic_value){ .kind = VALUE_UNKNOWN };

	const struct save_slot *slot = find_slot(path, address);

	if (slot)
		return slot->content;
	/* A store may have gone unrecorded. */
	if (path->slot_count == SLOT_LIMIT)
		return (struct symbolic_value){ .kind = VALUE_UNKNOWN };
	return symbolic_value_of(VALUE_LOADED, address.base, address.offset);
}

/* Only stores that may save a register in the frame are tracked, and those that overwrite one. */
static void store(struct code_path *path, struct symbolic_value address, int reg)
{
	bool is_in_frame = address.kind == VALUE_SUM &&
			   (address.base == REGISTER_STACK || address.base == REGISTER_FRAME);
	bool may_be_save = is_callee_saved(reg) || reg == REGISTER_RETURN;
	struct save_slot *slot = find_slot(path, address);

	if (!slot && is_in_frame && may_be_save && path->slot_count < SLOT_LIMIT)
		slot = &path->slots[path->slot_count++];
	if (slot)
		*slot = (struct save_slot){ .address = address, .content = path->registers[reg] };
}

static void clobber(struct code_path *path, uint32_t registers)
{
	for (int reg = 0; reg < REGISTER_COUNT; reg++) {
		if (registers >> reg & 1)
			path->registers[reg] = (struct symbolic_value){ .kind = VALUE_UNKNOWN };
	}
}

void path_pop(struct code_path *path, int reg)
{
	path->registers[reg] = load(path, path->registers[REGISTER_STACK]);
	path->registers[REGISTER_STACK] = add(path->registers[REGISTER_STACK], sizeof(uint64_t));
}

static void apply(struct code_path *path, const struct opcode *opcode)
{
	for (const struct move *move = opcode->moves; move < opcode->moves + opcode->move_count;
	     move++) {
		struct symbolic_value sum = add(path->registers[move->base], move->offset);

		if (move->kind == MOVE_ADD)
			path->registers[move->reg] = sum;
		else if (move->kind == MOVE_LOAD)
			path->registers[move->reg] = load(path, sum);
		else
			store(path, sum, move->reg);
	}
	clobber(path, opcode->clobbered);
}

/* The path is at the return address. Returns false if the call is the last of its function. */
static bool step_over_call(struct disassembler *code, struct code_path *path, uint64_t callee)
{
	struct symbolic_value stack_pointer = path->registers[REGISTER_STACK];
	struct symbolic_value *shallowest = &path->shallowest_call;

	if (stack_pointer.kind == VALUE_SUM &&
	    (shallowest->kind == VALUE_UNKNOWN || shallowest->base != stack_pointer.base ||
	     shallowest->offset <= stack_pointer.offset)) {
		*shallowest = stack_pointer;
		path->shallowest_callee = callee;
	}
	path->calls++;
	clobber(path, ~(CALLEE_SAVED_REGISTERS | 1U << REGISTER_STACK));
	return code_function_start(code, path->address - 1) ==
	       code_function_start(code, path->address);
}

void paths_begin(struct code_paths *paths, struct disassembler *code, uint64_t address,
		 bool is_return_address)
{
	struct code_path path = { .address = address };
	uint64_t callee = 0;

	*paths = (struct code_paths){ .code = code };
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		path.registers[reg] = symbolic_value_of(VALUE_SUM, reg, 0);
	if (is_return_address)
		code_follows_call(code, address, &callee);
	if (!is_return_address || step_over_call(code, &path, callee))
		vector_push(&paths->pending, path);
}

/* Carries out the present instruction. Returns whether the present path goes straight on. */
static bool advance(struct code_paths *paths)
{
	struct code_path *path = &paths->path;
	const struct opcode *opcode = &paths->opcode;
	bool has_room = paths->pending.count + paths->after_call.count < PENDING_LIMIT;

	apply(path, opcode);
	path->address += opcode->size;
	switch (opcode->flow) {
	case FLOW_NEXT:
		return true;
	case FLOW_JUMP:
		path->address = opcode->target;
		return true;
	case FLOW_BRANCH:
		if (has_room) {
			vector_push(&paths->pending, *path);
			paths->pending.items[paths->pending.count - 1].address = opcode->target;
		}
		return true;
	case FLOW_CALL:
		if (has_room && step_over_call(paths->code, path, opcode->target))
			vector_push(&paths->after_call, *path);
		return false;
	default:
		return false;
	}
}

static bool take_pending(struct code_paths *paths)
{
	if (!paths->pending.count) {
		vector_for_each(path, &paths->after_call)
			vector_push(&paths->pending, *path);
		paths->after_call.count = 0;
	}
	if (!paths->pending.count)
		return false;
	paths->path = paths->pending.items[--paths->pending.count];
	return true;
}

static bool is_worth_visiting(struct code_paths *paths)
{
	const struct code_path *path = &paths->path;
	struct visit *visit = map_obtain(&paths->visits, &path->address, sizeof(path->address),
					 sizeof(*visit), NULL);

	if (visit->count == VISIT_LIMIT ||
	    (visit->count &&
	     symbolic_values_equal(visit->stack_pointer, path->registers[REGISTER_STACK])))
		return false;
	visit->stack_pointer = path->registers[REGISTER_STACK];
	visit->count++;
	return true;
}

bool paths_next(struct code_paths *paths)
{
	bool goes_on = paths->has_path && advance(paths);

	for (; goes_on || take_pending(paths); goes_on = false) {
		if (!is_worth_visiting(paths))
			continue;
		paths->has_path = code_decode(paths->code, paths->path.address, &paths->opcode);
		paths->is_incomplete |= !paths->has_path;
		if (paths->has_path)
			return true;
	}
	paths->has_path = false;
	return false;
}

void paths_abandon(struct code_paths *paths)
{
	paths->has_path = false;
}

void paths_free(struct code_paths *paths)
{
	vector_free(&paths->pending);
	vector_free(&paths->after_call);
	map_clear(&paths->visits);
}
