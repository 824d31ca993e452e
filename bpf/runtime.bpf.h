/* Adds to a sample what runtime.h describes. A process with no layout costs one lookup. */
#pragma once

#include "runtimes/go.bpf.h"
#include "runtimes/python.bpf.h"
#include "runtimes/v8.bpf.h"
#include "tasks.bpf.h"

/* Only user space writes it. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, LAYOUT_SLOTS);
	__type(key, struct layout_key);
	__type(value, struct runtime_layout);
} shared_layouts SEC(".maps");

static __always_inline const struct runtime_layout *find_layout(uint64_t start_stack, uint32_t tid)
{
	struct layout_key key = { .start_stack = start_stack, .tid = tid };

	return bpf_map_lookup_elem(&shared_layouts, &key);
}

static __always_inline bool has_layout(const struct task_struct *task)
{
	return find_layout(BPF_CORE_READ(task, mm, start_stack), 0);
}

static __always_inline bool begin_walk(struct runtime_walk *walk, const struct user_sample *sample)
{
	const struct wait_record *wait = &sample->kernel.wait;
	const struct runtime_layout *layout = find_layout(sample->start_stack, 0);

	if (!layout)
		return false;
	walk->layout = *layout;
	__builtin_memset(&walk->sample, 0, RUNTIME_SAMPLE_HEAD);
	walk->sample.kind = layout->kind;

	const struct runtime_layout *loop =
		wait->kind == RECORD_RUN ? find_layout(sample->start_stack, wait->task.tid) : NULL;

	walk->loop = loop ? loop->loop : (struct loop_layout){ 0 };
	return true;
}

/*
 * The sample must have its stack. Returns its new size, or 0 if nothing is added. That part is
 * built past the room for the longest stack, and then moved down.
 */
static __always_inline uint64_t append_runtime_sample(struct user_sample *sample,
						      struct task_struct *task, bool is_current)
{
	struct task_storage *storage = storage_of(task);
	struct runtime_walk *walk =
		(void *)(sample->stack + ((uint64_t)settings.user_pages + 1) * USER_PAGE);
	struct runtime_reader reader = { .walk = walk,
					 .sample = sample,
					 .other_task = is_current ? NULL : task };
	uint64_t size = 0;

	if (!storage || !begin_walk(walk, sample))
		return 0;
	walk->thread_pointer = thread_pointer(task);
	if (walk->layout.kind == LAYOUT_OF_GO) {
		size = copy_goroutine_stack(&reader);
		if (!size)
			return 0;
	} else if (walk->layout.kind == LAYOUT_OF_HOTSPOT) {
		if (!read_runtime(&reader, &walk->sample.hotspot.collections, sizeof(uint32_t),
				  walk->layout.hotspot.collections))
			return 0;
	} else {
		if (walk->layout.kind == LAYOUT_OF_PYTHON)
			copy_python_frames(&reader, storage);
		else
			copy_v8_frames(&reader);
		size = READ_ONCE(walk->sample.count) * sizeof(struct heap_frame);
	}

	uint64_t offset = runtime_sample_offset(READ_ONCE(sample->stack_size));

	/* Or clang 19 compares the count of frames, and the verifier has no bound for the size. */
	barrier_var(size);
	if (size > GOROUTINE_STACK_BYTES || offset > (uint64_t)settings.user_pages * USER_PAGE)
		return 0;
	barrier_var(size);
	size += RUNTIME_SAMPLE_HEAD;
	bpf_probe_read_kernel(sample->stack + offset, (uint32_t)size, &walk->sample);
	return sizeof(*sample) + offset + size;
}

/* As copy_user_stack(), with the runtime's part. */
static __always_inline uint64_t copy_user_sample(struct user_sample *sample,
						 struct task_struct *task, bool is_current)
{
	uint64_t size = copy_user_stack(sample, task, is_current);
	uint64_t longer = size ? append_runtime_sample(sample, task, is_current) : 0;

	return longer ? longer : size;
}
