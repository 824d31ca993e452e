/*
 * Works out how to unwind code that has no tables, such as musl, from its instructions.
 *
 * The code from an address to the function's return undoes the frame, so following it needs no
 * symbol. A function that never returns is followed from its start instead. Thread entries and
 * signal trampolines are neither, and are known by their bytes.
 */
#pragma once

#include "symbols/code/code_paths.h"

enum layout_kind {
	LAYOUT_UNKNOWN,
	LAYOUT_CALLED,
	LAYOUT_SIGNAL, /* the "caller" is the code that was interrupted */
	LAYOUT_ENTRY,  /* it has no caller */
};

/* The caller's registers, in terms of the present ones. */
struct frame_layout {
	enum layout_kind kind;
	struct term pc;
	struct term registers[REGISTER_COUNT];
	/* This is just after clone(), so it is an entry in the thread that got a result of 0. */
	bool is_entry_in_child;
	bool assumes_tail_call; /* of a computed jump, which only the stack can bear out */
};

/* `is_return` says that the address follows a call, and is not an interrupted instruction. */
struct frame_layout frame_layout_find(struct disassembler *code, uint64_t address, bool is_return);
/* The same for code that need not follow the ABI, where only a return can be believed. */
struct frame_layout frame_layout_by_return(struct disassembler *code, uint64_t address,
					   bool is_return);
/* Whether a call or a signal handler can return to the address. */
bool is_return_address(struct disassembler *code, uint64_t address);

/* Registers that cannot be recovered become 0. Returns false if pc or the stack pointer is one. */
bool frame_layout_apply(const struct frame_layout *layout, const struct registers *registers,
			const struct stack_copy *stack, struct registers *caller);
