/*
 * Recognises the stubs of a libc's assembly that are not entered by a call: thread entry points and
 * signal trampolines.
 */
#pragma once

#include "symbols/code/disassembler.h"

enum stub {
	STUB_NONE,
	STUB_SIGNAL_RETURN, /* the stack pointer is at the kernel's signal frame */
	STUB_ENTRY,	    /* the outermost frame of a thread */
	STUB_AFTER_CLONE,   /* both the parent and the new thread come here */
};

enum stub stub_at(struct disassembler *code, uint64_t address, bool is_return_address);

/* The offset of a saved register in the kernel's signal frame, by DWARF number. */
int signal_frame_offset(int reg);
#ifdef __aarch64__
#define SIGNAL_FRAME_PC signal_frame_offset(REGISTER_COUNT)
#else
#define SIGNAL_FRAME_PC signal_frame_offset(REGISTER_RETURN)
#endif
