/* CPython's frames are on its heap, in a list that begins in the thread's PyThreadState. */
#pragma once

#include "reader.bpf.h"

#define PYTHON_STATE_LIMIT 4096

/* From 3.14, the low bits of a reference in a frame say whether it is counted. */
#define PYTHON_REFERENCE(word) ((word) & ~UINT64_C(7))

/*
 * Starts the walk at this state if it is the thread's, and is running code. A state has the value
 * of pthread_self(), which is the thread pointer on x86-64, and a little below it on arm64.
 */
static __always_inline bool try_python_state(const struct runtime_reader *reader, uint64_t state)
{
	struct runtime_walk *walk = reader->walk;
	const struct python_layout *layout = &walk->layout.python;

	if (walk->thread_pointer - read_runtime_word(reader, state + layout->state_thread_id) >=
	    USER_PAGE)
		return false;
	walk->frame = read_runtime_word(reader, state + layout->state_frame);
	if (layout->has_cframe)
		walk->frame = read_runtime_word(reader, walk->frame + layout->cframe_frame);
	if (walk->frame)
		walk->sample.python.state = state;
	return walk->frame;
}

static long search_python_states(uint32_t index, const struct runtime_reader *reader)
{
	struct runtime_walk *walk = reader->walk;
	const struct python_layout *layout = &walk->layout.python;

	if (walk->state) {
		if (try_python_state(reader, walk->state))
			return WALK_END;
		walk->state = read_runtime_word(reader, walk->state + PYTHON_STATE_NEXT);
		return WALK_CONTINUE;
	}
	if (!walk->interpreter)
		return WALK_END;
	walk->state = read_runtime_word(reader, walk->interpreter + layout->interpreter_states);
	walk->interpreter = read_runtime_word(reader, walk->interpreter + layout->interpreter_next);
	return WALK_CONTINUE;
}

static __always_inline uint64_t copied_word(const struct runtime_walk *walk, uint8_t offset)
{
	return *(const uint64_t *)&walk->bytes[offset & ~7U];
}

static long copy_python_frame(uint32_t index, const struct runtime_reader *reader)
{
	struct runtime_walk *walk = reader->walk;
	const struct python_layout *layout = &walk->layout.python;

	if (!walk->frame || !read_runtime(reader, walk->bytes, FRAME_HEAD_BYTES, walk->frame))
		return WALK_END;

	struct heap_frame *frame = add_heap_frame(&walk->sample);

	if (!frame)
		return WALK_END;
	frame->function = PYTHON_REFERENCE(copied_word(walk, layout->frame_code));
	frame->place = (uint32_t)copied_word(walk, layout->frame_instruction);
	frame->is_entry = walk->bytes[layout->frame_entry] >= layout->least_entry;
	if (frame->function == walk->loop.address) {
		uint64_t start =
			read_runtime_word(reader, walk->frame + layout->frame_locals +
							  walk->loop.variable * sizeof(uint64_t));

		walk->sample.turn =
			read_runtime_word(reader, PYTHON_REFERENCE(start) + PYTHON_FLOAT_VALUE);
	}
	walk->frame = copied_word(walk, layout->frame_back);
	read_runtime(reader, walk->bytes, 4 * sizeof(uint64_t),
		     frame->function + layout->code_filename);

	/* A function and its name may be freed, and others take both of their addresses. */
	uint64_t name = copied_word(walk, sizeof(uint64_t));

	frame->check = heap_check(
		copied_word(walk, 0), name + read_runtime_word(reader, name + PYTHON_STRING_HASH),
		copied_word(walk, layout->code_line_table - layout->code_filename));
	return WALK_CONTINUE;
}

static __always_inline void read_gil(const struct runtime_reader *reader)
{
	const struct python_layout *layout = &reader->walk->layout.python;
	struct runtime_sample *sample = &reader->walk->sample;
	uint64_t state = sample->python.state, gil = layout->gil;

	if (!gil)
		gil = read_runtime_word(
			reader, read_runtime_word(reader, state + PYTHON_STATE_INTERPRETER) +
					layout->interpreter_gil);
	sample->python.gil = gil;
	sample->python.holder = read_runtime_word(reader, gil + GIL_LAST_HOLDER);
	sample->python.holds_gil = sample->python.holder == state &&
				   (uint32_t)read_runtime_word(reader, gil + GIL_LOCKED) == 1;
}

static __always_inline void copy_python_frames(struct runtime_reader *reader,
					       struct task_storage *storage)
{
	struct runtime_walk *walk = reader->walk;
	uint64_t *known_state = &storage->python_state; /* spares its later samples the search */

	if (!*known_state || !try_python_state(reader, *known_state)) {
		walk->state = 0;
		walk->interpreter = read_runtime_word(reader, walk->layout.python.interpreters);
		bpf_loop(PYTHON_STATE_LIMIT, search_python_states, reader, 0);
		*known_state = walk->sample.python.state;
	}
	if (!walk->sample.python.state)
		return;
	read_gil(reader);
	storage->gil = walk->sample.python.gil;
	bpf_loop(HEAP_FRAMES, copy_python_frame, reader, 0);
	walk->sample.python.is_whole = !walk->frame;
}
