/*
 * Converts saved registers to DWARF numbering, and recognises a few instructions, for each
 * architecture.
 */
#include "symbols/unwind/arch.h"

#include "base/memory.h"

/* A perf sample has one value for each bit of its mask. This puts each at the index of its bit. */
static void expand_perf_registers(uint64_t by_bit[64], uint64_t mask, struct cursor values)
{
	for (size_t bit = 0; bit < 64; bit++)
		by_bit[bit] = mask >> bit & 1 ? cursor_u64(&values) : 0;
}

#ifdef __aarch64__

/* struct pt_regs has x0 to x30 and sp, in the order of their DWARF numbers, and then these. */
#define PT_REGS_PC 32
#define PT_REGS_PSTATE 33
#define PSTATE_32_BIT 0x10

bool registers_from_kernel(struct registers *registers, const uint64_t *pt_regs)
{
	memcpy(registers->values, pt_regs, sizeof(registers->values));
	registers->pc = pt_regs[PT_REGS_PC];
	return !(pt_regs[PT_REGS_PSTATE] & PSTATE_32_BIT);
}

void registers_from_perf(struct registers *registers, uint64_t mask, struct cursor values)
{
	uint64_t by_bit[64];

	expand_perf_registers(by_bit, mask, values);
	registers_from_kernel(registers, by_bit);
}

uint64_t strip_pointer_auth(uint64_t address)
{
	return address & ((UINT64_C(1) << 48) - 1);
}

bool code_sets_frame_pointer(const uint8_t *code, size_t size)
{
	/* add x29, sp, #N, of which mov x29, sp is one; or Go's sub x29, sp, #8 */
	for (uint32_t word; size >= sizeof(word); code += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, code, sizeof(word));
		if ((word & 0xbfc003ff) == 0x910003fd)
			return true;
	}
	return false;
}

bool decode_pushing_call(const uint8_t code[CALL_SIZE], uint64_t return_address, uint64_t *callee)
{
	(void)code, (void)return_address, (void)callee;
	return false;
}

#else

/* In the order of struct pt_regs. */
enum {
	R15,
	R14,
	R13,
	R12,
	RBP,
	RBX,
	R11,
	R10,
	R9,
	R8,
	RAX,
	RCX,
	RDX,
	RSI,
	RDI,
	ORIG_RAX,
	RIP,
	CS,
	FLAGS,
	RSP
};

#define USER32_CS 0x23

bool registers_from_kernel(struct registers *registers, const uint64_t *pt_regs)
{
	static const uint8_t by_dwarf_number[REGISTER_COUNT] = {
		RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP,
	};

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers->values[i] = pt_regs[by_dwarf_number[i]];
	registers->pc = pt_regs[RIP];
	return (uint16_t)pt_regs[CS] != USER32_CS;
}

void registers_from_perf(struct registers *registers, uint64_t mask, struct cursor values)
{
	/* perf's order is ax, bx, cx, dx, si, di, bp, sp, ip, the flags, six segments, r8... */
	static const uint8_t by_dwarf_number[REGISTER_COUNT] = { 0,  3,	 2,  1,	 4,  5,	 6,  7, 16,
								 17, 18, 19, 20, 21, 22, 23, 8 };
	uint64_t by_bit[64];

	expand_perf_registers(by_bit, mask, values);
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers->values[i] = by_bit[by_dwarf_number[i]];
	registers->pc = registers->values[REGISTER_COUNT - 1];
}

uint64_t strip_pointer_auth(uint64_t address)
{
	return address;
}

bool code_sets_frame_pointer(const uint8_t *code, size_t size)
{
	/* Both encodings of mov %rsp,%rbp; and lea N(%rsp),%rbp, which Go used before 1.21. */
	static const char *const instructions[] = { "\x48\x89\xe5", "\x48\x8b\xec",
						    "\x48\x8d\x2c\x24", "\x48\x8d\x6c\x24",
						    "\x48\x8d\xac\x24" };

	for (size_t i = 0; i < ARRAY_SIZE(instructions); i++) {
		if (memmem(code, size, instructions[i], strlen(instructions[i])))
			return true;
	}
	return false;
}

bool decode_pushing_call(const uint8_t code[CALL_SIZE], uint64_t return_address, uint64_t *callee)
{
	int32_t displacement;

	memcpy(&displacement, code + 1, sizeof(displacement));
	*callee = return_address + (uint64_t)(int64_t)displacement;
	return code[0] == 0xe8;
}

#endif
