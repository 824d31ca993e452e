/*
 * A frame of V8's points to its closure, which the collector may move or free within milliseconds.
 * So the closure's SharedFunctionInfo, which lasts, is read at once.
 *
 * Native code between the frames need not keep their chain, so this takes whatever looks like a
 * frame in the stack's copy. User space uses only those that its unwinding reaches.
 */
#pragma once

#include "reader.bpf.h"

#define V8_FRAME_BYTES_LIMIT (1 << 20)

static __always_inline bool is_v8_object(uint64_t word)
{
	return (word & 7) == 1 && word > USER_PAGE;
}

static long copy_v8_frame(uint32_t index, const struct runtime_reader *reader)
{
	const struct v8_layout *layout = &reader->walk->layout.v8;
	uint64_t offset = (uint64_t)index * sizeof(uint64_t);

	if (offset >= (uint64_t)settings.user_pages * USER_PAGE)
		return WALK_END;
	barrier_var(offset);

	/* The closure, the context, and at the frame pointer, the caller's. */
	const uint64_t *words = (const uint64_t *)(reader->sample->stack + offset);
	uint64_t place = offset + 2 * sizeof(uint64_t);

	if (words[2] - (reader->sample->stack_address + place) > V8_FRAME_BYTES_LIMIT ||
	    !is_v8_object(words[0]) || !is_v8_object(words[1]))
		return WALK_CONTINUE;

	uint64_t shared = read_runtime_word(reader, words[0] - 1 + layout->function_shared);
	struct heap_frame *frame =
		is_v8_object(shared) ? add_heap_frame(&reader->walk->sample) : NULL;

	if (!frame)
		return WALK_CONTINUE;
	frame->function = shared;
	frame->place = (uint32_t)place;
	frame->is_entry = false;
	frame->check = heap_check(read_runtime_word(reader, shared - 1 + layout->shared_name),
				  read_runtime_word(reader, shared - 1 + layout->shared_script), 0);
	return WALK_CONTINUE;
}

static __always_inline void copy_v8_frames(struct runtime_reader *reader)
{
	struct runtime_walk *walk = reader->walk;

	if (walk->loop.address)
		walk->sample.turn = read_runtime_word(reader, walk->loop.address);
	bpf_loop((uint32_t)(reader->sample->stack_size / sizeof(uint64_t)), copy_v8_frame, reader,
		 0);
}
