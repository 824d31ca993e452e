/*
 * What the unwinder needs to know of the architecture, x86-64 or arm64, and the state of a stopped
 * user thread: its registers, by DWARF number, and a copy of its stack.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/cursor.h"

/*
 * REGISTER_FRAME, REGISTER_STACK and REGISTER_RETURN are the DWARF numbers of the frame pointer,
 * the stack pointer and the return address. MACHINE_NAME is as uname gives it. PERF_REGISTERS is
 * the mask for sample_regs_user.
 */
#ifdef __aarch64__
#define REGISTER_FRAME 29
#define REGISTER_STACK 31
#define REGISTER_RETURN 30
#define REGISTER_COUNT 32
#define CALLEE_SAVED_REGISTERS 0x3ff80000U /* x19 to x29 */
#define REGISTER_RETURN_IS_ON_STACK false
#define MACHINE_NAME "aarch64"
#define PERF_REGISTERS UINT64_C(0x1ffffffff)
#else
#define REGISTER_FRAME 6
#define REGISTER_STACK 7
#define REGISTER_RETURN 16
#define REGISTER_COUNT 17
#define CALLEE_SAVED_REGISTERS 0xf048U /* rbx, rbp, and r12 to r15 */
#define REGISTER_RETURN_IS_ON_STACK true
#define MACHINE_NAME "x86_64"
#define PERF_REGISTERS UINT64_C(0xff01ff)
#endif

/* What a call instruction pushes. */
#define CALL_PUSH_BYTES (REGISTER_RETURN_IS_ON_STACK ? 8 : 0)

struct registers {
	uint64_t pc;
	uint64_t values[REGISTER_COUNT];
};

/* `size` bytes of a thread's stack, from `address` upwards. It does not own them. */
struct stack_copy {
	uint64_t address;
	const uint8_t *bytes;
	size_t size;
};

/* Converts the kernel's struct pt_regs. Returns false for a 32-bit thread, but still sets pc. */
bool registers_from_kernel(struct registers *registers, const uint64_t *pt_regs);

/* Reads the registers of a perf sample that has those of the mask. Others are zero. */
void registers_from_perf(struct registers *registers, uint64_t mask, struct cursor values);

/* Whether this code, the start of a function, could have set up a frame pointer. */
bool code_sets_frame_pointer(const uint8_t *code, size_t size);

#define CALL_SIZE 5

/* If the bytes before a return address are a direct call that pushed it, gives the callee. */
bool decode_pushing_call(const uint8_t code[CALL_SIZE], uint64_t return_address, uint64_t *callee);

/* Removes arm64's pointer authentication code from a return address. */
uint64_t strip_pointer_auth(uint64_t address);

/*
 * An address within the instruction that a frame is at. A return address lies just past its call,
 * and so may be on another line, or in the next function.
 */
static inline uint64_t instruction_address(uint64_t pc, bool is_return_address)
{
	return is_return_address ? pc - 1 : pc;
}

static inline bool is_callee_saved(int reg)
{
	return CALLEE_SAVED_REGISTERS >> reg & 1;
}

/* Reads one word. Returns false if it is not wholly inside the copy. */
static inline bool stack_copy_read(const struct stack_copy *copy, uint64_t address, uint64_t *value)
{
	uint64_t offset = address - copy->address;

	if (offset > copy->size || copy->size - offset < sizeof(*value))
		return false;
	memcpy(value, copy->bytes + offset, sizeof(*value));
	return true;
}
