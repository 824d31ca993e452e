/*
 * This directory reads machine code, for two things that an object's tables do not say: how to
 * unwind code that has no call frame information, such as musl's, and which function a call went
 * to.
 *
 * The first gives a *frame layout*, which says what CFI would: where the caller's registers are.
 * The code from an address to the function's return undoes the frame, so following it needs no
 * symbol. A function that never returns is followed from its start instead. Thread entry points and
 * signal trampolines fit neither way, and are recognised by their bytes.
 *
 *   epilogue.h      finds a layout by following the code to a return
 *   prologue.h      finds one by following it from the function's start
 *   stubs.h         recognises entry points and signal trampolines
 *   code_paths.h    executes code symbolically, for those searches
 *   disassembler.h  fetches instructions, which opcodes.h decodes for each architecture
 *   callees.h       finds the targets of calls and tail calls, which call_opcodes.h decodes
 *   code_cache.h    caches the bytes that are read from files
 */
#pragma once

#include "symbols/code/code_paths.h"

/* The ABIs of both architectures align the stack pointer to this at a call. */
#define STACK_ALIGNMENT 16

enum layout_kind {
	LAYOUT_UNKNOWN,
	LAYOUT_CALLED, /* an ordinary function */
	LAYOUT_SIGNAL, /* the "caller" is the code that was interrupted */
	LAYOUT_ENTRY,  /* it has no caller */
};

/* The caller's registers, in terms of the present ones. */
struct frame_layout {
	enum layout_kind kind;
	struct symbolic_value pc;
	struct symbolic_value registers[REGISTER_COUNT];
	/* This is just after clone(), so it is an entry in the thread that got a result of 0. */
	bool is_entry_in_child;
	/* It takes a computed jump for a tail call, which only the stack can confirm. */
	bool assumes_tail_call;
};

static const struct frame_layout unknown_layout = { .kind = LAYOUT_UNKNOWN };

/*
 * The layout at an address, or LAYOUT_UNKNOWN. `is_return_address` says that the address follows a
 * call, and is not an interrupted instruction.
 */
struct frame_layout frame_layout_find(struct disassembler *code, uint64_t address,
				      bool is_return_address);
/* The same for code that need not follow the ABI, where only a return can be believed. */
struct frame_layout frame_layout_by_return(struct disassembler *code, uint64_t address,
					   bool is_return_address);
/* Whether a call or a signal handler can return to the address. */
bool code_is_return_address(struct disassembler *code, uint64_t address);

/*
 * Computes the caller's registers. Those that cannot be recovered become 0. Returns false if pc or
 * the stack pointer is among them.
 */
bool frame_layout_apply(const struct frame_layout *layout, const struct registers *registers,
			const struct stack_copy *stack, struct registers *caller);
