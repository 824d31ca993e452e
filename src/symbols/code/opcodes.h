/*
 * Reduces a machine instruction to what unwinding needs: where control goes next, and how whole
 * registers move to and from the stack. opcodes_x86.c and opcodes_arm64.c implement it.
 */
#pragma once

#include "symbols/unwind/arch.h"

#define OPCODE_SIZE_LIMIT 15

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_BRANCH, /* to the target, or to the next instruction */
	FLOW_JUMP,
	FLOW_COMPUTED_JUMP, /* a switch, or a tail call through a pointer */
	FLOW_RETURN,
	FLOW_TRAP,
};

enum move_kind {
	MOVE_ADD,   /* reg = base + offset */
	MOVE_LOAD,  /* reg = *(base + offset) */
	MOVE_STORE, /* *(base + offset) = reg */
};

struct move {
	enum move_kind kind;
	uint8_t reg, base; /* DWARF numbers */
	int64_t offset;
};

struct opcode {
	uint8_t size;
	enum flow flow;
	uint64_t target; /* 0 unless the instruction itself gives it */
	struct move moves[3];
	uint8_t move_count;
	uint32_t clobbered; /* a bit for each register that is written in any other way */
	bool is_padding;
	bool is_tail_call; /* a jump to another object, which stands for a return */
};

/* Returns false if the bytes are no instruction. */
bool opcode_decode(const uint8_t *code, size_t size, uint64_t address, struct opcode *opcode);

static inline void opcode_add_move(struct opcode *opcode, enum move_kind kind, int reg, int base,
				   int64_t offset)
{
	opcode->moves[opcode->move_count++] = (struct move){
		.kind = kind, .reg = (uint8_t)reg, .base = (uint8_t)base, .offset = offset
	};
}
