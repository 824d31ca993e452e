/* What the walks of the runtimes share. */
#pragma once

#include "../runtime.h"
#include "../user_stack.bpf.h"

/* The context of bpf_loop(). */
struct runtime_reader {
	struct runtime_walk *walk;
	struct user_sample *sample;
	struct task_struct *other_task; /* NULL to read the current one */
};

/* What a callback returns. */
enum {
	WALK_CONTINUE,
	WALK_END
};

/* A read that fails gives zeroes. */
static __always_inline bool read_runtime(const struct runtime_reader *reader, void *to,
					 uint32_t size, uint64_t from)
{
	if (reader->other_task)
		return !bpf_copy_from_user_task(to, size, (const void *)from, reader->other_task,
						0);
	return !bpf_probe_read_user(to, size, (const void *)from);
}

static __always_inline uint64_t read_runtime_word(const struct runtime_reader *reader,
						  uint64_t from)
{
	uint64_t word;

	read_runtime(reader, &word, sizeof(word), from);
	return word;
}

/* NULL once there is no room. */
static __always_inline struct heap_frame *add_heap_frame(struct runtime_sample *sample)
{
	uint64_t index = READ_ONCE(sample->count);

	if (index >= HEAP_FRAMES)
		return NULL;
	barrier_var(index);
	sample->count = (uint32_t)index + 1;
	return &sample->frames[index];
}
