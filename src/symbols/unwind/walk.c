/* Finds, names and judges the places that a walk comes to. */
#include "symbols/unwind/walk.h"

#include "base/text.h"
#include "symbols/stack.h"
#include "symbols/unwind/tail_calls.h"

#define MISSING_CALLERS "[missing callers]"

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

struct place walk_locate(const struct walk *walk)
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

void walk_pack(const struct walk *walk, const struct place *place, bool is_return,
	       struct buffer *packed)
{
	size_t from = packed->size;

	pack_frames(walk, place, is_return, packed);
	if (walk->context->keeps_addresses)
		frames_set_address(packed, from, walk->registers.pc);
	tail_calls_note(walk, place, is_return, from);
}

/* The mark belongs to the object that is to blame, so that it is not taken for the program. */
void walk_mark_gap(struct walk *walk, const struct place *place, struct buffer *packed)
{
	frame_pack(packed, &(struct frame){ .symbol = MISSING_CALLERS, .object = place->path });
	walk->has_gap = true;
}

enum step walk_arrive(struct walk *walk, const struct registers *caller)
{
	uint64_t stack_pointer = caller->values[REGISTER_STACK];

	/* A zero ends some chains, but is also what a page that could not be copied reads as. */
	if (!caller->pc)
		return STEP_FAILED;
	if (caller->pc == walk->registers.pc &&
	    stack_pointer == walk->registers.values[REGISTER_STACK])
		return STEP_FAILED;
	walk->sender_stack = 0;
	walk->registers = *caller;
	walk->registers.pc = plain_code_address(caller->pc);
	return STEP_TAKEN;
}

/* Go adds ".abi0" to the names of functions that are written in assembly. */
static bool is_caller_among(const struct walk *walk, const struct place *place,
			    const char *const *names)
{
	for (; place->function && walk->is_return && *names; names++) {
		if (*place->function == **names && starts_with(place->function, *names) &&
		    (!place->function[strlen(*names)] ||
		     !strcmp(place->function + strlen(*names), ".abi0")))
			return true;
	}
	return false;
}

bool walk_switches_stacks(const struct walk *walk, const struct place *place)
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

bool walk_is_at_entry(const struct walk *walk, const struct place *place)
{
	if (is_named_entry(walk, place))
		return true;
	/* The dynamic loader's has no name either, but stands where the kernel left the stack. */
	return walk->context->start_stack &&
	       walk->context->start_stack - walk->registers.values[REGISTER_STACK] <=
		       2 * sizeof(uint64_t);
}

static bool read_object(const void *object, uint64_t file_offset, void *bytes, size_t size)
{
	return object_read(object, file_offset, bytes, size);
}

struct image_file place_file(const struct place *place)
{
	return (struct image_file){ .read = read_object, .file = place->object };
}

bool walk_could_return_to(const struct walk *walk, uint64_t address)
{
	struct walk caller = *walk;

	caller.registers.pc = plain_code_address(address);
	caller.is_return = true;

	struct place place = walk_locate(&caller);

	if (!place.image)
		return place.mapping;
	/* Go makes up the return address of a goroutine's first function. */
	return is_named_entry(&caller, &place) ||
	       image_is_return_address(place.image, place_file(&place), place.address);
}
