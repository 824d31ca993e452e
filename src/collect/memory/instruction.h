/*
 * Finds what memory an x86-64 thread has just accessed. A timer or a watchpoint stops it after the
 * instruction that stalled, so this is the one that ends at the instruction pointer.
 */
#pragma once

#include "symbols/unwind/arch.h"

#define NO_REGISTER (-1)

/* base + index * scale + displacement. Registers are by DWARF number. */
struct address_sum {
	int8_t base, index;
	uint8_t scale;
	uint64_t displacement;
};

enum operand_state {
	OPERAND_NONE,
	OPERAND_KNOWN,
	OPERAND_LOST, /* it has one, but the registers no longer say where */
};

struct memory_operand {
	enum operand_state state;
	uint8_t length; /* of the instruction */
	uint8_t size;
	bool write;
	bool is_skippable; /* a jump leads to its end */
	struct address_sum address;

	/*
	 * An instruction such as `mov (%rax), %rax` overwrites a register of its own address. The
	 * old value is then computed again from the instruction that defined it.
	 */
	int8_t overwritten; /* or NO_REGISTER */
	struct address_sum definition;
	bool definition_is_loaded; /* the value is at that address, and is not the sum itself */
};

/* `code` is the `size` bytes at `address`, and `end` is how many of them precede the pointer. */
struct memory_operand instruction_before(const uint8_t *code, size_t size, size_t end,
					 uint64_t address);

static inline uint64_t address_sum_value(const struct address_sum *sum,
					 const struct registers *registers)
{
	uint64_t value = sum->displacement;

	if (sum->base != NO_REGISTER)
		value += registers->values[sum->base];
	if (sum->index != NO_REGISTER)
		value += registers->values[sum->index] * sum->scale;
	return value;
}
