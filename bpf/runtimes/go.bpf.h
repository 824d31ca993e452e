/*
 * Go leaves a goroutine's stack for the thread's own to call C, the vdso and parts of its runtime.
 * The callers are then on the goroutine's, so that is copied too.
 */
#pragma once

#include "reader.bpf.h"

#ifdef __TARGET_ARCH_arm64
#define running_goroutine(reader) ((reader)->sample->registers[28])
#else
#define running_goroutine(reader)                                                                  \
	read_runtime_word(reader, (reader)->walk->thread_pointer +                                 \
					  (uint64_t)(reader)->walk->layout.go.tls_goroutine)
#endif

static __always_inline bool is_on_stack_of(const struct goroutine_head *goroutine, uint64_t address)
{
	return address >= goroutine->stack_low && address < goroutine->stack_high;
}

/* Returns how many bytes it has put in the sample. */
static __always_inline uint64_t copy_goroutine_stack(const struct runtime_reader *reader)
{
	struct runtime_walk *walk = reader->walk;
	struct goroutine_head *goroutine = &walk->goroutine;
	const uint64_t *registers = reader->sample->registers;

	/* On the thread's own stack, the one that runs is the runtime's g0. */
	read_runtime(reader, goroutine, sizeof(*goroutine), running_goroutine(reader));

	uint64_t thread = goroutine->thread;
	uint64_t address = read_runtime_word(reader, thread + walk->layout.go.thread_goroutine);

	if (!read_runtime(reader, goroutine, sizeof(*goroutine), address) ||
	    goroutine->thread != thread || is_on_stack_of(goroutine, registers[PT_REGS_STACK]))
		return 0;

	/* A call to the vdso saves nothing in the goroutine, but leaves these for Go's profiler. */
	uint64_t vdso_caller = thread + walk->layout.go.thread_vdso_caller;

	walk->sample.go.sp = read_runtime_word(reader, vdso_caller);
	walk->sample.go.is_in_vdso = is_on_stack_of(goroutine, walk->sample.go.sp);
	if (walk->sample.go.is_in_vdso) {
		walk->sample.go.pc = read_runtime_word(reader, vdso_caller + sizeof(uint64_t));
	} else {
		walk->sample.go.sp = goroutine->sp;
		walk->sample.go.pc = goroutine->pc;
	}
	if (!is_on_stack_of(goroutine, walk->sample.go.sp))
		return 0;

	uint64_t size = goroutine->stack_high - walk->sample.go.sp;

	if (size > GOROUTINE_STACK_BYTES)
		size = GOROUTINE_STACK_BYTES;
	if (!read_runtime(reader, walk->sample.stack, (uint32_t)size, walk->sample.go.sp))
		return 0;
	walk->sample.count = (uint32_t)size;
	return size;
}
