/* What an arm64 instruction does to the stack. */
#include "symbols/code/opcodes.h"

#ifdef __aarch64__

#define ZERO_REGISTER 31 /* the same number is the stack pointer, where it is a base */
#define NOP 0xd503201f
#define JUMP_FROM_PLT 0xd61f0220 /* br x17 */

static uint32_t field(uint32_t word, int lowest, int width)
{
	return word >> lowest & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t word, int lowest, int width)
{
	int64_t sign = INT64_C(1) << (width - 1);

	return (field(word, lowest, width) ^ sign) - sign;
}

static void clobber(struct opcode *opcode, uint32_t reg)
{
	if (reg != ZERO_REGISTER)
		opcode->clobbered |= 1U << reg;
}

static void decode_branch(uint32_t word, uint64_t address, struct opcode *opcode)
{
	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		opcode->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		opcode->target = address + (uint64_t)(4 * signed_field(word, 0, 26));
	} else if ((word & 0xff000000) == 0x54000000 || /* b.cond */
		   (word & 0x7e000000) == 0x34000000) { /* cbz, cbnz */
		opcode->flow = FLOW_BRANCH;
		opcode->target = address + (uint64_t)(4 * signed_field(word, 5, 19));
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
		opcode->flow = FLOW_BRANCH;
		opcode->target = address + (uint64_t)(4 * signed_field(word, 5, 14));
	} else if (word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff || /* ret, retaa */
		   word == JUMP_FROM_PLT) {
		opcode->flow = FLOW_RETURN;
		opcode->is_tail_call = word == JUMP_FROM_PLT;
	} else if ((word & 0xfeff0000) == 0xd63f0000) { /* blr, blraa */
		opcode->flow = FLOW_CALL;
	} else if ((word & 0xfe000000) == 0xd6000000) { /* br, and other returns */
		opcode->flow = FLOW_COMPUTED_JUMP;
	} else if ((word & 0xffe0001f) == 0xd4000001) { /* svc */
		clobber(opcode, 0);
	} else if ((word & 0xff000000) == 0xd4000000) { /* brk, hlt */
		opcode->flow = FLOW_TRAP;
	} else if ((word & 0xffe00000) == 0xd5200000) { /* mrs */
		clobber(opcode, field(word, 0, 5));
	}
}

/* One load or store, of one register or of a pair. */
struct transfer {
	uint32_t registers[2], count;
	int64_t offset;
	bool is_load, is_vector, is_whole;
	bool writes_back, is_post_indexed;
};

static void add_transfer(uint32_t word, const struct transfer *transfer, struct opcode *opcode)
{
	int base = (int)field(word, 5, 5);
	int64_t offset = transfer->is_post_indexed ? 0 : transfer->offset;

	for (uint32_t i = 0; i < transfer->count && !transfer->is_vector; i++, offset += 8) {
		uint32_t reg = transfer->registers[i];

		if (transfer->is_whole && reg != ZERO_REGISTER &&
		    !(transfer->is_load && (int)reg == base))
			opcode_add_move(opcode, transfer->is_load ? MOVE_LOAD : MOVE_STORE,
					(int)reg, base, offset);
		else if (transfer->is_load)
			clobber(opcode, reg);
	}
	if (transfer->writes_back)
		opcode_add_move(opcode, MOVE_ADD, base, base, transfer->offset);
}

static void decode_transfer(uint32_t word, struct opcode *opcode)
{
	struct transfer transfer = { .registers = { field(word, 0, 5), field(word, 10, 5) },
				     .count = 1,
				     .is_vector = field(word, 26, 1) };
	uint32_t size = field(word, 30, 2);

	if ((word & 0x3a000000) == 0x28000000) { /* ldp, stp */
		uint32_t scale = transfer.is_vector ? 4U << size : 4U << (size >> 1);

		transfer.count = 2;
		transfer.offset = signed_field(word, 15, 7) * scale;
		transfer.is_load = field(word, 22, 1);
		transfer.is_whole = size == 2;
		transfer.writes_back = field(word, 23, 1);
		transfer.is_post_indexed = field(word, 23, 2) == 1;
	} else if ((word & 0x3b000000) == 0x39000000) { /* ldr, str with a scaled offset */
		transfer.offset = field(word, 10, 12) << size;
		transfer.is_load = field(word, 22, 2);
		transfer.is_whole = size == 3 && !field(word, 23, 1);
	} else if ((word & 0x3b200000) == 0x38000000) { /* ldur, stur, and the indexed forms */
		transfer.offset = signed_field(word, 12, 9);
		transfer.is_load = field(word, 22, 2);
		transfer.is_whole = size == 3 && !field(word, 23, 1);
		transfer.writes_back = field(word, 10, 1);
		transfer.is_post_indexed = field(word, 10, 2) == 1;
	} else {
		/* No frame is built with the others, so it does no harm to take each for a load. */
		transfer.is_load = true;
	}
	add_transfer(word, &transfer, opcode);
}

static void decode_arithmetic(uint32_t word, struct opcode *opcode)
{
	uint32_t to = field(word, 0, 5);

	if ((word & 0xbf800000) == 0x91000000) { /* add, sub with an immediate */
		int64_t amount = field(word, 10, 12) << (12 * field(word, 22, 1));

		opcode_add_move(opcode, MOVE_ADD, (int)to, (int)field(word, 5, 5),
				field(word, 30, 1) ? -amount : amount);
	} else if ((word & 0xffe0ffe0) == 0xaa0003e0 && to != ZERO_REGISTER &&
		   field(word, 16, 5) != ZERO_REGISTER) { /* mov */
		opcode_add_move(opcode, MOVE_ADD, (int)to, (int)field(word, 16, 5), 0);
	} else if ((word & 0x3fe00000) == 0x0b200000 || /* add, sub with an extended register */
		   (word & 0x7f800000) == 0x12000000) { /* and with an immediate */
		/* These can write to the stack pointer. */
		opcode->clobbered = 1U << to;
	} else {
		clobber(opcode, to);
	}
}

bool opcode_decode(const uint8_t *code, size_t size, uint64_t address, struct opcode *opcode)
{
	uint32_t word;

	if (size < sizeof(word) || address % sizeof(word))
		return false;
	memcpy(&word, code, sizeof(word));
	*opcode = (struct opcode){ .size = sizeof(word), .is_padding = word == NOP };
	if (!field(word, 16, 16)) /* udf */
		opcode->flow = FLOW_TRAP;
	else if ((word & 0x1c000000) == 0x14000000)
		decode_branch(word, address, opcode);
	else if ((word & 0x0a000000) == 0x08000000)
		decode_transfer(word, opcode);
	else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000)
		decode_arithmetic(word, opcode);
	else if ((word & 0xffe0f800) == 0x04205000) /* addvl, addpl */
		opcode->clobbered = 1U << field(word, 0, 5);
	return true;
}

#endif
