/*
 * Decodes the instructions that name their callee: direct calls, calls through the GOT, and PLT
 * stubs.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CALL_BYTES 8	  /* before a return address: enough for any call */
#define PLT_STUB_BYTES 24 /* enough for any PLT stub */

/* One of these is set, or neither if the call is indirect. */
struct call_operand {
	uint64_t target;
	uint64_t slot; /* the address that the target is loaded from */
};

struct call_operand decode_call_before(const uint8_t code[CALL_BYTES], uint64_t return_address);
/* If this code only jumps through a slot, as a PLT stub does, the slot's address; or else 0. */
uint64_t decode_plt_stub(const uint8_t *code, size_t size, uint64_t address);
