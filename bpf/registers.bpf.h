/* The registers that a task saved as it entered the kernel. */
#pragma once

#include "helpers.bpf.h"
#include "kernel.h"

/* The words of struct pt_regs that hold the call's number and arguments. */
#ifdef __TARGET_ARCH_arm64
#define CALL_FUTEX 98
#define CALL_RESTART 128
#define REGISTER_NUMBER 35
#define REGISTER_ADDRESS 34
#define REGISTER_OPERATION 1
#define REGISTER_VALUE 2
#define REGISTER_TIMEOUT 3
#define REGISTER_MODE 33
#else
#define CALL_FUTEX 202
#define CALL_RESTART 219
#define REGISTER_NUMBER 15
#define REGISTER_ADDRESS 14
#define REGISTER_OPERATION 13
#define REGISTER_VALUE 12
#define REGISTER_TIMEOUT 7
#define REGISTER_MODE 17
#endif

/* The verifier allows direct loads, which cost far less than a helper. */
static __always_inline const uint64_t *saved_registers(struct task_struct *task)
{
	return (const uint64_t *)bpf_task_pt_regs(task);
}

static __always_inline uint32_t call_number(const uint64_t *registers)
{
	return READ_ONCE(*(const uint32_t *)&registers[REGISTER_NUMBER]);
}

/* On x86 the mode is the code segment, and on arm64 it is pstate. */
static __always_inline bool is_32_bit(const uint64_t *registers)
{
#ifdef __TARGET_ARCH_arm64
	return READ_ONCE(registers[REGISTER_MODE]) & 0x10;
#else
	return (uint16_t)READ_ONCE(registers[REGISTER_MODE]) == 0x23;
#endif
}
