/* Finds what memory an x86-64 thread has just accessed. */
#include "collect/memory/instruction.h"

#include "base/memory.h"
#include "entries/c2c.h"

#ifdef __x86_64__

#include <Zydis/Zydis.h>

#define LOOK_BACK 8
/* On each side of the pointer: the 128 bytes that a short jump reaches, and 8 to fall into step. */
#define SWEPT_BYTES 136
#define CODE_LIMIT (2 * SWEPT_BYTES)

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	uint64_t end; /* its address */
};

/* A linear sweep: the code is decoded one instruction after another, with no jump followed. */
struct sweep {
	ZydisDecoder decoder;
	const uint8_t *code;
	size_t size;
	uint64_t address;
	size_t starts[CODE_LIMIT]; /* of the instructions before the pointer */
	size_t count;
	bool is_target[CODE_LIMIT]; /* of a jump, by offset */
};

static int8_t dwarf_number(ZydisRegister name)
{
	/* Zydis has them as they are encoded: ax, cx, dx, bx, sp, bp, si, di, r8... */
	static const int8_t numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return NO_REGISTER;
	return numbers[whole - ZYDIS_REGISTER_RAX];
}

/* Returns whether decoding from there arrives at the pointer. It goes on, to see jumps back. */
static bool sweep_from(struct sweep *sweep, size_t offset, size_t end)
{
	ZydisDecodedInstruction instruction;
	bool arrives = false;

	sweep->count = 0;
	memset(sweep->is_target, 0, sizeof(sweep->is_target));
	while ((offset < end || arrives) && offset < sweep->size &&
	       ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&sweep->decoder, NULL,
							  sweep->code + offset,
							  sweep->size - offset, &instruction))) {
		if (offset < end)
			sweep->starts[sweep->count++] = offset;
		offset += instruction.length;
		arrives |= offset == end;

		uint64_t target = offset + (uint64_t)instruction.raw.imm[0].value.s;

		if (instruction.raw.imm[0].is_relative && target < CODE_LIMIT)
			sweep->is_target[target] = true;
	}
	return arrives;
}

static bool decode(const struct sweep *sweep, size_t index, struct decoded *decoded)
{
	size_t start = sweep->starts[index];

	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&sweep->decoder, sweep->code + start,
						 sweep->size - start, &decoded->instruction,
						 decoded->operands)))
		return false;
	decoded->end = sweep->address + start + decoded->instruction.length;
	return true;
}

static bool transfers_control(const struct decoded *decoded)
{
	ZydisInstructionCategory category = decoded->instruction.meta.category;

	return category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_RET ||
	       category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_SYSCALL;
}

static uint32_t bit_of(int8_t number)
{
	return number < 0 ? 0 : 1U << number;
}

/* A bit for each general register that it writes. */
static uint32_t written_registers(const struct decoded *decoded)
{
	uint32_t written = 0;

	for (size_t i = 0; i < decoded->instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			written |= bit_of(dwarf_number(operand->reg.value));
	}
	return written;
}

static uint32_t inputs_of(const struct address_sum *sum)
{
	return bit_of(sum->base) | bit_of(sum->index);
}

/* A sample has neither the bases of fs and gs, nor the vectors of a gather. */
static bool read_sum(const struct decoded *decoded, const ZydisDecodedOperand *operand,
		     struct address_sum *sum)
{
	*sum = (struct address_sum){
		.base = dwarf_number(operand->mem.base),
		.index = dwarf_number(operand->mem.index),
		.scale = operand->mem.scale,
		.displacement = (uint64_t)operand->mem.disp.value +
				(operand->mem.base == ZYDIS_REGISTER_RIP ? decoded->end : 0)
	};
	return operand->mem.segment != ZYDIS_REGISTER_FS &&
	       operand->mem.segment != ZYDIS_REGISTER_GS &&
	       operand->mem.type != ZYDIS_MEMOP_TYPE_VSIB &&
	       decoded->instruction.address_width == 64;
}

/* A move, a lea, or a load from a place that is unlikely to have changed: the stack or a global. */
static bool read_definition(const struct decoded *decoded, struct memory_operand *result)
{
	const ZydisDecodedOperand *source = &decoded->operands[1];
	ZydisMnemonic mnemonic = decoded->instruction.mnemonic;

	if ((mnemonic != ZYDIS_MNEMONIC_MOV && mnemonic != ZYDIS_MNEMONIC_LEA) ||
	    decoded->instruction.operand_width != 64)
		return false;
	if (source->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		result->definition = (struct address_sum){ .base = dwarf_number(source->reg.value),
							   .index = NO_REGISTER };
		return result->definition.base != NO_REGISTER;
	}
	result->definition_is_loaded = mnemonic == ZYDIS_MNEMONIC_MOV;
	return source->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       read_sum(decoded, source, &result->definition) &&
	       (!result->definition_is_loaded || source->mem.base == ZYDIS_REGISTER_RIP ||
		source->mem.base == ZYDIS_REGISTER_RSP || source->mem.base == ZYDIS_REGISTER_RBP);
}

/*
 * Goes back to the instruction that last wrote the overwritten register, within one basic block.
 * `written` collects the registers that have changed since, which the definition must not use.
 */
static bool find_definition(const struct sweep *sweep, uint32_t written,
			    struct memory_operand *result)
{
	struct decoded earlier;

	for (size_t index = sweep->count - 1; index && sweep->count - index <= LOOK_BACK; index--) {
		if (sweep->is_target[sweep->starts[index]] || !decode(sweep, index - 1, &earlier) ||
		    transfers_control(&earlier))
			return false;

		uint32_t own = written_registers(&earlier);

		written |= own;
		if (own >> result->overwritten & 1)
			return read_definition(&earlier, result) &&
			       !(inputs_of(&result->definition) & written);
	}
	return false;
}

static const ZydisDecodedOperand *accessed_operand(const struct decoded *decoded)
{
	ZydisInstructionCategory category = decoded->instruction.meta.category;

	if (transfers_control(decoded) || category == ZYDIS_CATEGORY_NOP ||
	    category == ZYDIS_CATEGORY_WIDENOP || category == ZYDIS_CATEGORY_PREFETCH)
		return NULL;
	for (size_t i = 0; i < decoded->instruction.operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN)
			return operand;
	}
	return NULL;
}

/*
 * Whether a jump with a 32-bit offset leads to `target`. Other bytes hardly ever spell both such an
 * opcode and the right offset, so this need not decode, and can look much further than the sweep.
 */
static bool has_near_jump_to(const uint8_t *code, size_t size, size_t target)
{
	int32_t offset;

	for (size_t at = 2; at + sizeof(offset) <= size; at++) {
		bool is_jmp = code[at - 1] == 0xe9;
		bool is_jcc = code[at - 2] == 0x0f && (code[at - 1] & 0xf0) == 0x80;

		memcpy(&offset, code + at, sizeof(offset));
		if ((is_jmp || is_jcc) && at + sizeof(offset) + (size_t)(int64_t)offset == target)
			return true;
	}
	return false;
}

/*
 * Code cannot be decoded backwards, but a sweep that starts anywhere falls into step within a few
 * instructions. So this needs no tables, and works on generated code and the kernel's alike.
 */
struct memory_operand instruction_before(const uint8_t *code, size_t size, size_t end,
					 uint64_t address)
{
	size_t pointer = MIN(end, SWEPT_BYTES), skipped = end - pointer;
	struct sweep sweep = { .code = code + skipped,
			       .size = MIN(size - skipped, CODE_LIMIT),
			       .address = address + skipped };
	struct memory_operand result = { .state = OPERAND_LOST, .overwritten = NO_REGISTER };
	struct decoded last;
	size_t from = 0;

	ZydisDecoderInit(&sweep.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	while (from < pointer && !sweep_from(&sweep, from, pointer))
		from++;
	if (from >= pointer || !decode(&sweep, sweep.count - 1, &last))
		return result;

	const ZydisDecodedOperand *operand = accessed_operand(&last);

	if (!operand)
		return (struct memory_operand){ .state = OPERAND_NONE };
	result.length = last.instruction.length;
	result.size = (uint8_t)MIN(operand->size / 8, LINE_BYTES);
	result.write = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
	result.is_skippable = sweep.is_target[pointer] || has_near_jump_to(code, size, end);
	if (!read_sum(&last, operand, &result.address))
		return result;

	uint32_t written = written_registers(&last),
		 overwritten = inputs_of(&result.address) & written;

	if (overwritten)
		result.overwritten = (int8_t)__builtin_ctz(overwritten);
	if (!overwritten ||
	    (__builtin_popcount(overwritten) == 1 && find_definition(&sweep, written, &result)))
		result.state = OPERAND_KNOWN;
	return result;
}

#else

struct memory_operand instruction_before(const uint8_t *code, size_t size, size_t end,
					 uint64_t address)
{
	(void)code, (void)size, (void)end, (void)address;
	return (struct memory_operand){ .state = OPERAND_LOST };
}

#endif
