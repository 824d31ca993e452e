/* What an x86-64 instruction does to the stack. */
#include "symbols/code/opcodes.h"

#ifndef __aarch64__

#include <Zydis/Zydis.h>

#define NO_REGISTER (-1)

/* Of the general register that this is, or is a part of. */
static int dwarf_number(ZydisRegister name)
{
	/* Zydis has them as they are encoded: ax, cx, dx, bx, sp, bp, si, di, r8... */
	static const int numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return NO_REGISTER;
	return numbers[whole - ZYDIS_REGISTER_RAX];
}

static int whole_register(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER || operand->size != 64)
		return NO_REGISTER;
	return dwarf_number(operand->reg.value);
}

/* The register of an operand of the form N(%reg). */
static int memory_base(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
	    operand->mem.index != ZYDIS_REGISTER_NONE ||
	    operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
		return NO_REGISTER;
	return dwarf_number(operand->mem.base);
}

static bool add_move(struct opcode *opcode, enum move_kind kind, int reg, int base, int64_t offset)
{
	if (reg == NO_REGISTER || base == NO_REGISTER)
		return false;
	opcode_add_move(opcode, kind, reg, base, offset);
	return true;
}

static bool add_pop(struct opcode *opcode, int reg)
{
	add_move(opcode, MOVE_LOAD, reg, REGISTER_STACK, 0);
	return add_move(opcode, MOVE_ADD, REGISTER_STACK, REGISTER_STACK, 8);
}

/* Returns whether the moves are all that the instruction does to general registers. */
static bool find_moves(const ZydisDecodedInstruction *instruction,
		       const ZydisDecodedOperand *operands, struct opcode *opcode)
{
	const ZydisDecodedOperand *to = &operands[0], *from = &operands[1];
	int reg = whole_register(to);

	if (instruction->operand_width != 64)
		return false;
	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		add_move(opcode, MOVE_ADD, REGISTER_STACK, REGISTER_STACK, -8);
		if (instruction->operand_count_visible)
			add_move(opcode, MOVE_STORE, reg, REGISTER_STACK, 0);
		return true;
	case ZYDIS_MNEMONIC_POP:
		return reg != REGISTER_STACK && add_pop(opcode, reg);
	case ZYDIS_MNEMONIC_POPFQ:
		return add_pop(opcode, NO_REGISTER);
	case ZYDIS_MNEMONIC_LEAVE:
		add_move(opcode, MOVE_ADD, REGISTER_STACK, REGISTER_FRAME, 0);
		return add_pop(opcode, REGISTER_FRAME);
	case ZYDIS_MNEMONIC_ADD:
		return from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
		       add_move(opcode, MOVE_ADD, reg, reg, from->imm.value.s);
	case ZYDIS_MNEMONIC_SUB:
		return from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
		       add_move(opcode, MOVE_ADD, reg, reg, -from->imm.value.s);
	case ZYDIS_MNEMONIC_LEA:
		return add_move(opcode, MOVE_ADD, reg, memory_base(from), from->mem.disp.value);
	case ZYDIS_MNEMONIC_MOV:
		return add_move(opcode, MOVE_ADD, reg, whole_register(from), 0) ||
		       add_move(opcode, MOVE_LOAD, reg, memory_base(from), from->mem.disp.value) ||
		       add_move(opcode, MOVE_STORE, whole_register(from), memory_base(to),
				to->mem.disp.value);
	default:
		return false;
	}
}

static uint32_t written_registers(const ZydisDecodedInstruction *instruction,
				  const ZydisDecodedOperand *operands)
{
	uint32_t written = 0;

	for (size_t i = 0; i < instruction->operand_count; i++) {
		if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;

		int reg = dwarf_number(operands[i].reg.value);

		if (reg != NO_REGISTER)
			written |= 1U << reg;
	}
	return written;
}

static enum flow flow_of(const ZydisDecodedInstruction *instruction,
			 const ZydisDecodedOperand *operand)
{
	bool is_direct = instruction->raw.imm[0].is_relative;

	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		return FLOW_CALL;
	case ZYDIS_MNEMONIC_RET:
		/* No C compiler has a function pop its arguments. */
		return instruction->opcode == 0xc3 ? FLOW_RETURN : FLOW_TRAP;
	case ZYDIS_MNEMONIC_JMP:
		if (is_direct)
			return FLOW_JUMP;
		/*
		 * A jump through the GOT is a tail call, which leaves the stack as a return finds
		 * it.
		 */
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operand->mem.base == ZYDIS_REGISTER_RIP)
			return FLOW_RETURN;
		return FLOW_COMPUTED_JUMP;
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return FLOW_TRAP;
	default:
		return is_direct ? FLOW_BRANCH : FLOW_NEXT;
	}
}

bool opcode_decode(const uint8_t *code, size_t size, uint64_t address, struct opcode *opcode)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &instruction, operands)))
		return false;
	*opcode = (struct opcode){ .size = instruction.length,
				   .flow = flow_of(&instruction, operands),
				   .is_padding = instruction.mnemonic == ZYDIS_MNEMONIC_NOP };
	if (instruction.raw.imm[0].is_relative)
		opcode->target = address + opcode->size + (uint64_t)instruction.raw.imm[0].value.s;
	opcode->is_tail_call =
		opcode->flow == FLOW_RETURN && instruction.mnemonic == ZYDIS_MNEMONIC_JMP;
	if (opcode->flow != FLOW_CALL && !find_moves(&instruction, operands, opcode))
		opcode->clobbered = written_registers(&instruction, operands);
	return true;
}

#endif
