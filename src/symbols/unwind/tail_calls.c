/* Recovers the frames that tail calls removed. */
#include "symbols/unwind/tail_calls.h"

#include <string.h>

#include "base/text.h"
#include "symbols/code/callees.h"
#include "symbols/stack.h"

#define CHAIN_LIMIT 4

/* One of the functions between a call and the next inner frame. */
struct hop {
	struct located_function function;
	/* It has several symbol versions, so the one that was called may lie elsewhere. */
	bool has_versions;
};

void tail_calls_note(const struct unwind_state *state, const struct code_location *location,
		     bool is_return_address, size_t packed_at)
{
	struct tail_calls *noted = state->tail_calls;

	if (noted->depth++ >= TAIL_CALL_DEPTH)
		return;

	struct candidate_call call = {
		.caller = { .object = location->object, .path = location->path },
		.inner = noted->previous,
		.return_address = location->address,
		.packed_at = packed_at,
		.inner_is_return_address = noted->previous_is_return_address,
		.may_skip_frames = state->has_gap || !state->context->registers
	};

	noted->previous = call.caller;
	noted->previous_is_return_address = is_return_address;
	if (location->function)
		noted->previous.address = location->address - location->function_offset;
	/* Go's runtime makes up return addresses, as when it preempts a goroutine. */
	if (!location->image || (location->function && starts_with(location->function, "runtime.")))
		noted->previous.path = NULL;
	if (!call.inner.path || !location->image || !location->object || !is_return_address)
		return;

	struct callee callee = callee_of_call(image_callees(location->image),
					      location_file(location), location->address);
	bool is_straight =
		location->object == call.inner.object && callee.address == call.inner.address;

	if (callee.import || (callee.address && !is_straight))
		noted->calls[noted->count++] = call;
}

/* It lasts until the next call, as an image does. */
static struct callees *callees_of(const struct located_function *function)
{
	struct image *image = object_image(function->object);

	return image ? image_callees(image) : NULL;
}

static struct image_file file_of(const struct located_function *function)
{
	return location_file(&(struct code_location){ .object = function->object });
}

/* "libstdc++.so.6" is mapped as libstdc++.so.6.0.30. */
static struct located_function find_library(const struct unwind_state *state, const char *soname)
{
	vector_for_each(mapping, &state->address_space->mappings) {
		if (starts_with(base_name(mapping->path), soname) &&
		    address_space_find(state->address_space, mapping->start,
				       state->context->time_ns) == mapping)
			return (struct located_function){ .object = mapping->object,
							  .path = mapping->path };
	}
	return (struct located_function){ 0 };
}

/* Returns whether the object of `where` exports the name. */
static bool find_export(const struct candidate_call *call, struct located_function where,
			const char *name, struct hop *hop)
{
	struct callees *callees = callees_of(&where);

	if (!callees)
		return false;

	struct export export = callees_export(callees, name);

	if (!export.count)
		return false;
	/* An ifunc stands for the implementation that it chose, which is no tail call. */
	if (export.is_ifunc)
		return true;
	where.address = export.addresses[0];
	for (size_t i = 1; i < export.count && where.object == call->inner.object; i++) {
		if (callees_is_part_of(callees, call->inner.address, export.addresses[i]))
			where.address = export.addresses[i];
	}
	*hop = (struct hop){ .function = where, .has_versions = export.count > 1 };
	return true;
}

/* In a PLT stub, or in the dynamic linker as it binds one, the import has yet to be entered. */
static bool may_be_binding_import(const struct candidate_call *call,
				  const struct located_function *importer)
{
	if (importer->object == call->inner.object)
		return !call->inner.address && !call->inner_is_return_address;
	return starts_with(base_name(call->inner.path), "ld-linux");
}

/*
 * Finds the function that a callee of `from` stands for. Loading an object is costly, so an import
 * is looked for in only three: the inner frame's, the importer's, and the library that its version
 * names.
 */
static struct hop resolve_callee(const struct unwind_state *state,
				 const struct candidate_call *call, struct located_function from,
				 struct callee callee)
{
	struct hop hop = { 0 };

	if (callee.address) {
		hop.function = from;
		hop.function.address = callee.address;
		return hop;
	}
	if (!callee.import || may_be_binding_import(call, &from))
		return hop;

	/* These belong to the importer's image, which loading another can drop. */
	scoped_free char *name = must_strdup(callee.import);
	scoped_free char *library = callee.library ? must_strdup(callee.library) : NULL;

	if (find_export(call, call->inner, name, &hop) || find_export(call, from, name, &hop))
		return hop;
	if (library)
		find_export(call, find_library(state, library), name, &hop);
	return hop;
}

/* Whether the function can only have led to the inner frame by a tail call to another symbol. */
static bool must_have_jumped(const struct candidate_call *call, const struct hop *hop)
{
	if (call->may_skip_frames || hop->has_versions)
		return false;
	return call->inner.address || hop->function.object != call->inner.object;
}

static void insert_bytes(struct buffer *buffer, size_t at, const struct buffer *inserted)
{
	size_t moved = buffer->size - at;

	if (!inserted->size)
		return;
	buffer_repeat(buffer, '\0', inserted->size);
	memmove(buffer->bytes + at + inserted->size, buffer->bytes + at, moved);
	memcpy(buffer->bytes + at, inserted->bytes, inserted->size);
}

/* Frames are packed innermost first, and a chain is found from the outside in. */
static void prepend_frame(struct buffer *frames, const char *name, const char *path)
{
	scoped_buffer struct buffer frame = { 0 };

	if (!name)
		return;
	frame_pack(&frame, &(struct frame){ .symbol = name, .object = path });
	insert_bytes(frames, 0, &frame);
}

/* Follows tail calls from the function that was called, until they reach the inner frame. */
static void insert_chain(const struct unwind_state *state, const struct candidate_call *call,
			 struct hop hop, struct buffer *packed)
{
	scoped_buffer struct buffer unproven = { 0 };

	for (int length = 0; length < CHAIN_LIMIT; length++) {
		struct located_function function = hop.function;
		struct callees *callees = callees_of(&function);

		if (!callees)
			return;

		bool is_in_inner_object = function.object == call->inner.object;
		bool has_arrived =
			is_in_inner_object && call->inner.address &&
			callees_is_part_of(callees, call->inner.address, function.address);

		if (!has_arrived)
			prepend_frame(&unproven, callees_name(callees, function.address),
				      function.path);
		/*
		 * The call itself proves the first function. Later ones are believed only once the
		 * chain reaches the inner frame's object.
		 */
		if (!length || is_in_inner_object) {
			insert_bytes(packed, call->packed_at, &unproven);
			buffer_truncate(&unproven, 0);
		}
		if (has_arrived || !must_have_jumped(call, &hop))
			return;
		hop = resolve_callee(
			state, call, function,
			callee_of_tail_call(callees, file_of(&function), function.address));
	}
}

void tail_calls_insert(const struct unwind_state *state, struct buffer *packed)
{
	/* From the outside in, so that an insertion moves no frame that is still to come. */
	for (size_t i = state->tail_calls->count; i--;) {
		const struct candidate_call *call = &state->tail_calls->calls[i];
		struct callees *callees = callees_of(&call->caller);

		if (!callees)
			continue;

		struct callee callee =
			callee_of_call(callees, file_of(&call->caller), call->return_address);

		insert_chain(state, call, resolve_callee(state, call, call->caller, callee),
			     packed);
	}
}
