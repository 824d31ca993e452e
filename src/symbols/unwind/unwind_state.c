/* Locates, names and classifies the unwinder's present frame. */
#include "symbols/unwind/unwind_state.h"

#include "base/text.h"
#include "symbols/stack.h"
#include "symbols/unwind/tail_calls.h"

#define MISSING_CALLERS "[missing callers]"

/* Whether the address is in code that was moved out of the file mapped above it. */
static bool locate_moved_code(struct code_location *location, uint64_t pc)
{
	const struct file_above *file_above = &location->mapping->file_above;

	location->object = file_above->object;
	location->path = file_above->path;
	location->image = object_image(file_above->object);
	return location->image &&
	       segments_code_below(image_segments(location->image), file_above->file_offset,
				   file_above->is_code, file_above->start - pc, &location->address);
}

static void locate_in_mapping(struct objects *objects, struct code_location *location, uint64_t pc)
{
	const struct mapping *mapping = location->mapping;

	location->object = mapping->object;
	location->path = mapping->path;
	location->address = pc - mapping->start + mapping->file_offset;
	location->image = mapping->is_vdso ? objects_vdso(objects) : object_image(mapping->object);
	if (location->image && !segments_address(image_segments(location->image), location->address,
						 &location->address))
		location->image = NULL;
}

struct code_location unwind_locate(const struct unwind_state *state)
{
	uint64_t pc = instruction_address(state->registers.pc, state->is_return_address);
	struct code_location location = { .mapping = address_space_find(state->address_space, pc,
									state->context->time_ns) };

	if (!location.mapping)
		return location;
	if (!locate_moved_code(&location, pc))
		locate_in_mapping(state->objects, &location, pc);
	if (location.image)
		location.function =
			image_function(location.image, location.address, &location.function_offset);
	else
		location.function = address_space_jit_name(
			state->address_space, state->context->pid, state->context->tid,
			state->context->time_ns, pc, &location.function_offset);
	/* A return address is looked up inside its call, but is reported as it is. */
	if (state->is_return_address) {
		location.address++;
		location.function_offset++;
	}
	return location;
}

static void pack_frames(const struct unwind_state *state, const struct code_location *location,
			bool is_return_address, struct buffer *packed)
{
	struct frame frame = { .offset = state->registers.pc };

	if (location->mapping && location->image) {
		image_pack(location->image, location->path, location->address, is_return_address,
			   packed);
		return;
	}
	if (location->mapping) {
		frame.object = location->mapping->path;
		frame.symbol = location->function;
		if (location->function)
			frame.offset = location->function_offset;
		else if (!location->mapping->is_anonymous)
			frame.offset = location->address;
	}
	frame_pack(packed, &frame);
}

void unwind_pack_frame(const struct unwind_state *state, const struct code_location *location,
		       bool is_return_address, struct buffer *packed)
{
	size_t from = packed->size;

	pack_frames(state, location, is_return_address, packed);
	if (state->context->keeps_addresses)
		frames_set_address(packed, from, state->registers.pc);
	tail_calls_note(state, location, is_return_address, from);
}

/*
 * The mark is given the object that caused the gap, so that it is not taken for the program's own
 * frame.
 */
void unwind_mark_gap(struct unwind_state *state, const struct code_location *location,
		     struct buffer *packed)
{
	frame_pack(packed, &(struct frame){ .symbol = MISSING_CALLERS, .object = location->path });
	state->has_gap = true;
}

enum step unwind_move_to_caller(struct unwind_state *state, const struct registers *caller)
{
	uint64_t stack_pointer = caller->values[REGISTER_STACK];

	/* A zero ends some chains, but is also what a page that could not be copied reads as. */
	if (!caller->pc)
		return STEP_FAILED;
	if (caller->pc == state->registers.pc &&
	    stack_pointer == state->registers.values[REGISTER_STACK])
		return STEP_FAILED;
	state->sender_sp = 0;
	state->registers = *caller;
	state->registers.pc = strip_pointer_auth(caller->pc);
	return STEP_TAKEN;
}

/* Whether the frame is a return into one of these functions. The list ends with NULL. */
static bool is_caller_among(const struct unwind_state *state, const struct code_location *location,
			    const char *const *names)
{
	if (!location->function || !state->is_return_address)
		return false;
	for (; *names; names++) {
		if (*location->function != **names || !starts_with(location->function, *names))
			continue;

		const char *suffix = location->function + strlen(*names);

		/* Go adds ".abi0" to the names of functions that are written in assembly. */
		if (!*suffix || !strcmp(suffix, ".abi0"))
			return true;
	}
	return false;
}

bool unwind_switches_stacks(const struct unwind_state *state, const struct code_location *location)
{
	static const char *const names[] = { "runtime.systemstack", "runtime.morestack",
					     "runtime.asmcgocall", NULL };

	return is_caller_among(state, location, names);
}

/* Entry points whose CFI, if they have any, does not mark them as outermost. */
static bool is_named_entry(const struct unwind_state *state, const struct code_location *location)
{
	static const char *const names[] = { "_start",		"clone",	  "__clone",
					     "__start_context", "runtime.goexit", "runtime.mcall",
					     "runtime.mstart",	"runtime.rt0_go", NULL };

	return is_caller_among(state, location, names);
}

bool unwind_is_at_entry(const struct unwind_state *state, const struct code_location *location)
{
	if (is_named_entry(state, location))
		return true;
	/*
	 * The dynamic loader's entry point has no name either, but its stack pointer is still about
	 * where the kernel left it.
	 */
	return state->context->start_stack &&
	       state->context->start_stack - state->registers.values[REGISTER_STACK] <=
		       2 * sizeof(uint64_t);
}

static bool read_object(const void *object, uint64_t file_offset, void *bytes, size_t size)
{
	return object_read(object, file_offset, bytes, size);
}

struct image_file location_file(const struct code_location *location)
{
	return (struct image_file){ .read = read_object, .file = location->object };
}

bool unwind_could_return_to(const struct unwind_state *state, uint64_t address)
{
	struct unwind_state caller = *state;

	caller.registers.pc = strip_pointer_auth(address);
	caller.is_return_address = true;

	struct code_location location = unwind_locate(&caller);

	if (!location.image)
		return location.mapping;
	/* Go makes up the return address of a goroutine's first function. */
	return is_named_entry(&caller, &location) ||
	       image_is_return_address(location.image, location_file(&location), location.address);
}
