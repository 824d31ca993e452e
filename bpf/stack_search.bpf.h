/* Searches a copy of a blocked task's kernel stack for the structures that its wait has there. */
#pragma once

#include "system_call.bpf.h"

/* What a callback of bpf_loop() returns. Plain loops this long would take the verifier 40 ms. */
enum {
	LOOP_CONTINUE,
	LOOP_BREAK
};

/* The stack is searched from its base, since deeper words may be left from earlier calls. */
static __always_inline uint32_t index_from_base(uint32_t count)
{
	return SEARCHED_STACK_WORDS - 1 - count;
}

static __always_inline uint64_t word_at(const struct object_search *search, uint64_t index)
{
	barrier_var(index);
	return index < SEARCHED_STACK_WORDS ? search->words[index] : 0;
}

/* The saved registers are at the base of the kernel stack. */
static __always_inline void copy_kernel_stack(struct object_search *search)
{
	bpf_probe_read_kernel(search->words, sizeof(search->words),
			      (const void *)search->words_address);
}
