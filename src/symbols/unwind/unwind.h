/*
 * Unwinds and names a user stack, from a copy of a thread's registers and stack memory. It can also
 * name a callchain that the kernel has made from frame pointers, and then checks it for skipped
 * callers.
 *
 * Each step names the frame at the program counter, and recovers the caller's registers. It uses
 * the DWARF call frame information (CFI) of the code where there is any. That is kept for each
 * object, since libdw's own unwinder needs a session for each process, at some 400 us apiece.

 *
 *   unwind.c        the loop over frames, and the step by CFI
 *   expression.h    evaluates the DWARF expressions in CFI
 *   no_cfi.h        the step for code with no CFI: by its instructions, or by the frame pointer
 *   unwind_state.h  the present frame, and the mapping and function that it is in
 *   tail_calls.h    afterwards, restores the frames that tail calls removed
 *   trail.h         lists what the result depended on, so that it can be used again
 *   arch.h          the registers of each architecture
 *
 * All of this belongs to the unwinding thread.
 */
#pragma once

#include "symbols/process/address_space.h"
#include "symbols/unwind/trail.h"

struct runtime_sample;
struct runtimes;

/*
 * The user part of a raw stack. It has registers and a copy of the stack, or a callchain, or
 * neither.
 */
struct user_context {
	uint32_t pid, tid;
	const struct registers *registers;
	/* The registers are of pxtop's own architecture, and not of 32-bit code. */
	bool is_native;
	struct stack_copy stack;
	const uint64_t *chain;
	uint32_t chain_length;
	uint64_t start_stack; /* mm->start_stack; 0 if it is not known */
	uint64_t time_ns;
	const struct runtime_sample *runtime_sample; /* may be NULL: see bpf/runtime.h */
	uint64_t futex_address;			     /* on which it waits; or 0 */
	struct trail *trail;  /* may be NULL; one that has been begun is filled in */
	bool keeps_addresses; /* each frame is to have its address in the process */
};

/*
 * Packs the frames, innermost first. Returns whether the stack is complete: it reaches the thread's
 * entry point, and no caller may have been skipped. The runtimes and the address space may be NULL.
 */
bool unwind(struct objects *objects, struct runtimes *runtimes, struct address_space *address_space,
	    const struct user_context *context, struct buffer *packed);
