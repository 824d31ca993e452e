/* Walks a copied user stack. */
#include "symbols/unwind.h"

#include "base/text.h"
#include "symbols/expression.h"
#include "symbols/stack.h"

#define FRAME_LIMIT 1024
#define LEAF_LIMIT 256
#define PROLOGUE_LIMIT 4096

enum step {
	STEP_TAKEN,
	STEP_ENTRY, /* this was the outermost frame */
	STEP_FAILED,
};

struct walk {
	struct objects *objects;
	struct space *space;
	const struct user_context *context;
	struct registers registers;
	bool is_return;	       /* pc follows a call, and is not an interrupted instruction */
	bool must_follow_call; /* pc was found by decoding, and has yet to be checked */
};

/* Where the program counter lies. */
struct place {
	const struct mapping *mapping;
	struct object *object; /* the mapping's, unless the code was moved */
	const char *path;
	struct image *image;
	uint64_t address;     /* in the image, or else in the file */
	const char *function; /* from the image or the perf map */
	uint64_t function_offset;
};

static bool locate_moved_code(struct place *place, uint64_t pc)
{
	const struct anchor *anchor = &place->mapping->anchor;

	place->object = anchor->object;
	place->path = anchor->path;
	place->image = object_image(anchor->object);
	return place->image && image_code_below(place->image, anchor->file_offset, anchor->is_code,
						anchor->start - pc, &place->address);
}

static void locate_in_mapping(struct objects *objects, struct place *place, uint64_t pc)
{
	const struct mapping *mapping = place->mapping;

	place->object = mapping->object;
	place->path = mapping->path;
	place->address = pc - mapping->start + mapping->file_offset;
	place->image = mapping->is_vdso ? objects_vdso(objects) : object_image(mapping->object);
	if (place->image && !image_address(place->image, place->address, &place->address))
		place->image = NULL;
}

static struct place locate(const struct walk *walk)
{
	uint64_t pc = walk->registers.pc - walk->is_return;
	struct place place = { .mapping = space_find(walk->space, pc, walk->context->time_ns) };

	if (!place.mapping)
		return place;
	if (!locate_moved_code(&place, pc))
		locate_in_mapping(walk->objects, &place, pc);
	if (place.image)
		place.function = image_function(place.image, place.address, &place.function_offset);
	else
		place.function =
			space_generated_name(walk->space, walk->context->pid, walk->context->tid,
					     walk->context->time_ns, pc, &place.function_offset);
	place.address += walk->is_return;
	place.function_offset += walk->is_return;
	return place;
}

static void pack_frames(const struct walk *walk, const struct place *place, bool is_return,
			struct buffer *packed)
{
	struct frame frame = { .offset = walk->registers.pc };

	if (place->mapping && place->image) {
		image_pack(place->image, place->path, place->address, is_return, packed);
		return;
	}
	if (place->mapping) {
		frame.object = place->mapping->path;
		frame.symbol = place->function;
		if (place->function)
			frame.offset = place->function_offset;
		else if (!place->mapping->is_anonymous)
			frame.offset = place->address;
	}
	frame_pack(packed, &frame);
}

static void pack(const struct walk *walk, const struct place *place, bool is_return,
		 struct buffer *packed)
{
	size_t from = packed->size;

	pack_frames(walk, place, is_return, packed);
	if (walk->context->keeps_addresses)
		frames_set_address(packed, from, walk->registers.pc);
}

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

static enum step arrive(struct walk *walk, const struct registers *caller)
{
	uint64_t stack_pointer = caller->values[REGISTER_STACK];

	/* A zero ends some chains, but is also what a page that could not be copied reads as. */
	if (!caller->pc)
		return STEP_FAILED;
	if (caller->pc == walk->registers.pc &&
	    stack_pointer == walk->registers.values[REGISTER_STACK])
		return STEP_FAILED;
	walk->registers = *caller;
	walk->registers.pc = plain_code_address(caller->pc);
	return STEP_TAKEN;
}

static enum step step_by_rules(struct walk *walk, Dwarf_Frame *rules)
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
		enum recovery recovery = recover(rules, &context, number, &caller.values[number]);

		if (number == return_column && recovery != RECOVERED)
			return recovery == UNDEFINED ? STEP_ENTRY : STEP_FAILED;
	}
	caller.pc = caller.values[return_column];
	walk->is_return = !is_signal;

	return arrive(walk, &caller);
}

/* Go adds ".abi0" to the names of functions that are written in assembly. */
static bool is_caller_among(const struct walk *walk, const struct place *place,
			    const char *const *names)
{
	for (; place->function && walk->is_return && *names; names++) {
		if (starts_with(place->function, *names) &&
		    (!place->function[strlen(*names)] ||
		     !strcmp(place->function + strlen(*names), ".abi0")))
			return true;
	}
	return false;
}

/* Their callers are on another stack, though their rules do not say so. */
static bool switches_stacks(const struct walk *walk, const struct place *place)
{
	static const char *const names[] = { "runtime.systemstack", "runtime.morestack",
					     "runtime.asmcgocall", NULL };

	return is_caller_among(walk, place, names);
}

/* Entry points whose rules, if they have any, do not say that they are. */
static bool is_named_entry(const struct walk *walk, const struct place *place)
{
	static const char *const names[] = { "_start",		"clone",	  "__clone",
					     "__start_context", "runtime.goexit", "runtime.mcall",
					     "runtime.mstart",	"runtime.rt0_go", NULL };

	return is_caller_among(walk, place, names);
}

static bool is_known_entry(const struct walk *walk, const struct place *place)
{
	if (is_named_entry(walk, place))
		return true;
	/* The dynamic loader's has no name either, but stands where the kernel left the stack. */
	return walk->context->start_stack &&
	       walk->context->start_stack - walk->registers.values[REGISTER_STACK] <=
		       2 * sizeof(uint64_t);
}

static bool read_code(const struct mapping *mapping, uint64_t address, uint8_t *code, size_t size)
{
	return address >= mapping->start && address < mapping->end &&
	       object_read(mapping->object, address - mapping->start + mapping->file_offset, code,
			   size);
}

/*
 * A leaf that has pushed nothing, such as one of Go's system calls, has its return address on top
 * of the stack. It is believed only if it follows a call to this very function.
 */
static bool step_out_of_leaf(struct walk *walk, const struct place *place)
{
	struct registers caller = walk->registers;
	uint8_t call[CALL_SIZE];
	uint64_t callee;

	if (walk->is_return || !place->mapping || !place->image ||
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

/* If this function has not set the frame pointer, following it would skip callers unnoticed. */
static bool may_follow_frame_pointer(const struct walk *walk, const struct place *place)
{
	const struct mapping *mapping = place->mapping;
	uint8_t code[PROLOGUE_LIMIT];

	if (!mapping)
		return false;
	if (!place->image)
		return mapping->is_anonymous || place->function ||
		       starts_with(mapping->path, "/memfd:");
	/* V8's builtins run in the frames of the JavaScript that they serve. */
	if (!place->function || starts_with(place->function, "Builtins_"))
		return true;

	size_t size = MIN(place->function_offset, sizeof(code));

	return read_code(mapping, walk->registers.pc - place->function_offset, code, size) &&
	       code_sets_frame_pointer(code, size);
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
	return arrive(walk, &caller);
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
	return arrive(walk, &caller);
}

static bool read_object(const void *object, uint64_t file_offset, void *bytes, size_t size)
{
	return object_read(object, file_offset, bytes, size);
}

static struct image_file file_of(const struct place *place)
{
	return (struct image_file){ .read = read_object, .file = place->object };
}

/* Generated code cannot be read, so any address in it may follow a call. */
static bool may_be_return_address(const struct place *place)
{
	return !place->image ||
	       image_is_return_address(place->image, file_of(place), place->address);
}

static bool is_in_frame_record(const struct walk *walk, uint64_t return_address)
{
	uint64_t saved;

	return stack_copy_read(&walk->context->stack,
			       walk->registers.values[REGISTER_FRAME] + sizeof(uint64_t), &saved) &&
	       plain_code_address(saved) == return_address;
}

static enum step step_by_layout(struct walk *walk, const struct frame_layout *layout)
{
	struct registers caller;

	/* On both processors, a system call's result is in the first register. */
	if (layout->kind == LAYOUT_ENTRY ||
	    (layout->is_entry_in_child && !walk->registers.values[0]))
		return STEP_ENTRY;
	if (!layout->kind ||
	    !frame_layout_apply(layout, &walk->registers, &walk->context->stack, &caller))
		return STEP_FAILED;
	walk->is_return = layout->kind == LAYOUT_CALLED;
	if (walk->is_return &&
	    caller.values[REGISTER_STACK] < walk->registers.values[REGISTER_STACK])
		return STEP_FAILED;
	/* Go makes up some return addresses, but its frame pointers bear them out. */
	walk->must_follow_call = walk->is_return && !is_in_frame_record(walk, caller.pc);
	return arrive(walk, &caller);
}

static enum step step_out(struct walk *walk, const struct place *place, Dwarf_Frame *rules,
			  const struct frame_layout *layout)
{
	if (is_known_entry(walk, place))
		return STEP_ENTRY;
	if (switches_stacks(walk, place))
		return STEP_FAILED;
	if (rules)
		return step_by_rules(walk, rules);
	if (layout->kind || layout->is_entry_in_child)
		return step_by_layout(walk, layout);
	if (step_out_of_leaf(walk, place))
		return STEP_TAKEN;
	if (is_bare_trampoline(walk, place))
		return step_over_trampoline(walk);
	return may_follow_frame_pointer(walk, place) ? step_by_frame_pointer(walk) : STEP_FAILED;
}

static bool is_signal_frame(Dwarf_Frame *rules)
{
	bool is_signal = false;

	if (rules)
		dwarf_frame_info(rules, NULL, NULL, &is_signal);
	return is_signal;
}

/* The kernel follows frame pointers blindly, so its chain is good only while it stays in code. */
static bool follow_chain(struct walk *walk, struct buffer *packed)
{
	const struct user_context *context = walk->context;
	bool knows_maps = false, is_entry = false;

	for (uint32_t depth = 0; depth < MIN(context->chain_length, FRAME_LIMIT); depth++) {
		walk->registers.pc = context->chain[depth];
		walk->is_return = depth;

		struct place place = locate(walk);

		if (!place.mapping && (knows_maps || !walk->registers.pc))
			break;
		knows_maps = place.mapping;
		is_entry = is_known_entry(walk, &place);
		pack(walk, &place, walk->is_return, packed);
	}
	return is_entry;
}

bool unwind(struct objects *objects, struct space *space, const struct user_context *context,
	    struct buffer *packed)
{
	struct walk walk = { .objects = objects, .space = space, .context = context };
	enum step step = STEP_TAKEN;

	if (!context->registers)
		return follow_chain(&walk, packed);
	walk.registers = *context->registers;

	for (int depth = 0; step == STEP_TAKEN && depth < FRAME_LIMIT; depth++) {
		struct place place = locate(&walk);

		/* An address that is not code means that the last step went wrong. */
		if (!place.mapping && depth)
			return false;
		if (walk.must_follow_call && !is_named_entry(&walk, &place) &&
		    !may_be_return_address(&place))
			return false;
		walk.must_follow_call = false;

		Dwarf_Frame *rules =
			place.image ? image_rules(place.image, place.address - walk.is_return)
				    : NULL;
		struct frame_layout layout = { .kind = LAYOUT_UNKNOWN };

		if (place.image && !rules && context->is_native)
			layout = image_layout(place.image, file_of(&place), place.address,
					      walk.is_return);

		/* A signal handler returns to the start of a trampoline that never called it. */
		bool is_return =
			walk.is_return && !is_signal_frame(rules) && layout.kind != LAYOUT_SIGNAL;
		struct walk before = walk;

		step = context->is_native ? step_out(&walk, &place, rules, &layout) : STEP_FAILED;
		pack(&before, &place, is_return, packed);
	}
	return step == STEP_ENTRY;
}
