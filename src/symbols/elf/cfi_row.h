/*
 * A row of call frame information, digested so that the unwinder seldom needs to ask libdw or to
 * evaluate an expression. Nearly every row is *plain*: the canonical frame address (CFA) is a
 * register plus an offset, and each register that the function has changed is saved at an offset
 * from that.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/unwind/arch.h"

#define SAVED_REGISTER_LIMIT 12 /* arm64's callee-saved ones, and its return address */

struct cfi_row {
	Dwarf_Frame *frame;	    /* NULL if there is no CFI. The owner frees it */
	uint64_t changed_registers; /* a bit for each that has another value in the caller */
	bool is_signal, is_plain;   /* a runtime may give a plain row that has no CFI behind it */

	/* These only if it is plain. The return address is among the saved registers. */
	uint8_t cfa_register, saved_count;
	int32_t cfa_offset;
	struct saved_register {
		int32_t number, offset;
	} saved[SAVED_REGISTER_LIMIT];
};

/* Takes over the frame, which may be NULL. */
struct cfi_row cfi_row_of(Dwarf_Frame *frame);
