/* Recovers the frames that tail calls removed. */
#include "symbols/unwind/tail_calls.h"

#include <string.h>

#include "base/text.h"
#include "symbols/code/callees.h"
#include "symbols/stack.h"

#define CHAIN_LIMIT 4

/* One of the functions between a call and the next inner frame. */
struct link {
	struct located_function function;
	bool has_versions; /* so the one that was called may be at another address */
};

void tail_calls_note(const struct walk *walk, const struct place *place, bool is_return,
		     size_t packed_at)
{
	struct tail_calls *noted = walk->tail_calls;

	if (noted->depth++ >= TAIL_CALL_DEPTH)
		return;

	struct doubtful_call call = { .caller = { .object = place->object, .path = place->path },
				      .inner = noted->previous,
				      .return_address = place->address,
				      .packed_at = packed_at,
				      .inner_is_return = noted->previous_is_return,
				      .may_skip_frames =
					      walk->has_gap || !walk->context->registers };

	noted->previous = call.caller;
	noted->previous_is_return = is_return;
	if (place->function)
		noted->previous.address = place->address - place->function_offset;
	/* Go's runtime makes up return addresses, as when it preempts a goroutine. */
	if (!place->image || (place->function && starts_with(place->function, "runtime.")))
		noted->previous.path = NULL;
	if (!call.inner.path || !place->image || !place->object || !is_return)
		return;

	struct callee callee =
		callee_of_call(image_callees(place->image), place_file(place), place->address);
	bool is_straight =
		place->object == call.inner.object && callee.address == call.inner.address;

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
	return place_file(&(struct place){ .object = function->object });
}

/* "libstdc++.so.6" is mapped as libstdc++.so.6.0.30. */
static struct located_function find_library(const struct walk *walk, const char *soname)
{
	vector_for_each(mapping, &walk->space->mappings) {
		if (starts_with(base_name(mapping->path), soname) &&
		    space_find(walk->space, mapping->start, walk->context->time_ns) == mapping)
			return (struct located_function){ .object = mapping->object,
							  .path = mapping->path };
	}
	return (struct located_function){ 0 };
}

/* Returns whether the object of `where` exports the name. */
static bool find_export(const struct doubtful_call *call, struct located_function where,
			const char *name, struct link *link)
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
	*link = (struct link){ .function = where, .has_versions = export.count > 1 };
	return true;
}

/* In a PLT stub, or in the dynamic linker as it binds one, the import has yet to be entered. */
static bool may_be_on_the_way(const struct doubtful_call *call,
			      const struct located_function *importer)
{
	if (importer->object == call->inner.object)
		return !call->inner.address && !call->inner_is_return;
	return starts_with(base_name(call->inner.path), "ld-linux");
}

/* Only the objects that there is a reason to suspect are searched: loading one is costly. */
static struct link resolve(const struct walk *walk, const struct doubtful_call *call,
			   struct located_function from, struct callee callee)
{
	struct link link = { 0 };

	if (callee.address) {
		link.function = from;
		link.function.address = callee.address;
		return link;
	}
	if (!callee.import || may_be_on_the_way(call, &from))
		return link;

	/* These belong to the importer's image, which loading another can drop. */
	scoped_free char *name = must_strdup(callee.import);
	scoped_free char *library = callee.library ? must_strdup(callee.library) : NULL;

	if (!find_export(call, call->inner, name, &link) && !find_export(call, from, name, &link) &&
	    library)
		find_export(call, find_library(walk, library), name, &link);
	return link;
}

/* Whether the function can only have led to the inner frame by a tail call to another symbol. */
static bool must_have_jumped(const struct doubtful_call *call, const struct link *link)
{
	if (call->may_skip_frames || link->has_versions)
		return false;
	return call->inner.address || link->function.object != call->inner.object;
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
static void insert_chain(const struct walk *walk, const struct doubtful_call *call,
			 struct link link, struct buffer *packed)
{
	scoped_buffer struct buffer unproven = { 0 };

	for (int length = 0; length < CHAIN_LIMIT; length++) {
		struct located_function function = link.function;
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
		/* The call proves the first. The others must lead to the inner frame's object. */
		if (!length || is_in_inner_object) {
			insert_bytes(packed, call->packed_at, &unproven);
			buffer_truncate(&unproven, 0);
		}
		if (has_arrived || !must_have_jumped(call, &link))
			return;
		link = resolve(walk, call, function,
			       callee_of_tail_call(callees, file_of(&function), function.address));
	}
}

void tail_calls_insert(const struct walk *walk, struct buffer *packed)
{
	/* From the outside in, so that an insertion moves no frame that is still to come. */
	for (size_t i = walk->tail_calls->count; i--;) {
		const struct doubtful_call *call = &walk->tail_calls->calls[i];
		struct callees *callees = callees_of(&call->caller);

		if (!callees)
			continue;

		struct callee callee =
			callee_of_call(callees, file_of(&call->caller), call->return_address);

		insert_chain(walk, call, resolve(walk, call, call->caller, callee), packed);
	}
}
