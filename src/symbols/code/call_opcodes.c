/* Decodes calls and PLT stubs, for each architecture. */
#include "symbols/code/call_opcodes.h"

#include "base/memory.h"
#include "symbols/code/opcodes.h"

#ifdef __aarch64__

#define BTI_C 0xd503245f
#define BR_X17 0xd61f0220
#define AUTIA1716 0xd503219f
#define PAGE_BYTES 4096

struct call_operand decode_call_before(const uint8_t code[CALL_BYTES], uint64_t return_address)
{
	struct call_operand operand = { 0 };
	struct opcode opcode;

	if (opcode_decode(code + CALL_BYTES - 4, 4, return_address - 4, &opcode) &&
	    opcode.flow == FLOW_CALL)
		operand.target = opcode.target;
	return operand;
}

/* [bti c;] adrp x16, PAGE; ldr x17, [x16, OFFSET]; add x16, x16, OFFSET; [autia1716;] br x17 */
uint64_t decode_plt_stub(const uint8_t *code, size_t size, uint64_t address)
{
	uint32_t words[PLT_STUB_BYTES / 4] = { 0 };
	const uint32_t *word = words;

	memcpy(words, code, MIN(size, sizeof(words)));
	if (*word == BTI_C) {
		word++;
		address += 4;
	}

	bool is_adrp = (word[0] & 0x9f00001f) == 0x90000010;
	bool is_ldr = (word[1] & 0xffc003ff) == 0xf9400211;
	bool is_add = (word[2] & 0xffc003ff) == 0x91000210;
	uint32_t branch = word[3] == AUTIA1716 ? word[4] : word[3];

	if (!is_adrp || !is_ldr || !is_add || branch != BR_X17)
		return 0;

	/* adrp has a signed count of pages, of 21 bits in two fields. ldr's offset counts words. */
	uint64_t pages = (word[0] >> 5 & 0x7ffff) << 2 | (word[0] >> 29 & 3), sign = 1 << 20;
	uint64_t offset = (word[1] >> 10 & 0xfff) * sizeof(uint64_t);

	return (address / PAGE_BYTES + (pages ^ sign) - sign) * PAGE_BYTES + offset;
}

#else

#define CALL_DIRECT "\xe8"
#define CALL_THROUGH_SLOT "\xff\x15" /* call *N(%rip) */
#define JUMP_THROUGH_SLOT "\xff\x25"
#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define MOVE_TO_R11 "\x41\xbb" /* mold's stubs load their index first */
#define BND_PREFIX "\xf2"
#define DISPLACEMENT_BYTES 4
#define THROUGH_SLOT_BYTES 6

static bool begins_with(const uint8_t *code, const char *bytes)
{
	return !memcmp(code, bytes, strlen(bytes));
}

/* Of an instruction that ends with its displacement. */
static uint64_t relative_address(const uint8_t *end, uint64_t end_address)
{
	int32_t displacement;

	memcpy(&displacement, end - sizeof(displacement), sizeof(displacement));
	return end_address + (uint64_t)(int64_t)displacement;
}

/* Code cannot be decoded backwards: what looks like a direct call may be the end of other code. */
static bool may_end_with_indirect_call(const uint8_t *end)
{
	for (size_t size = 2; size <= CALL_BYTES; size++) {
		struct opcode opcode;

		if (opcode_decode(end - size, size, 0, &opcode) && opcode.size == size &&
		    opcode.flow == FLOW_CALL && !opcode.target)
			return true;
	}
	return false;
}

struct call_operand decode_call_before(const uint8_t code[CALL_BYTES], uint64_t return_address)
{
	const uint8_t *end = code + CALL_BYTES;
	struct call_operand operand = { 0 };

	if (begins_with(end - THROUGH_SLOT_BYTES, CALL_THROUGH_SLOT))
		operand.slot = relative_address(end, return_address);
	else if (begins_with(end - 1 - DISPLACEMENT_BYTES, CALL_DIRECT) &&
		 !may_end_with_indirect_call(end))
		operand.target = relative_address(end, return_address);
	return operand;
}

uint64_t decode_plt_stub(const uint8_t *code, size_t size, uint64_t address)
{
	uint8_t stub[PLT_STUB_BYTES] = { 0 };
	size_t at = 0;

	memcpy(stub, code, MIN(size, sizeof(stub)));
	if (begins_with(stub + at, ENDBR64))
		at += strlen(ENDBR64);
	if (begins_with(stub + at, MOVE_TO_R11))
		at += strlen(MOVE_TO_R11) + sizeof(uint32_t);
	if (begins_with(stub + at, BND_PREFIX))
		at += strlen(BND_PREFIX);
	if (!begins_with(stub + at, JUMP_THROUGH_SLOT) || at + THROUGH_SLOT_BYTES > size)
		return 0;
	at += THROUGH_SLOT_BYTES;
	return relative_address(stub + at, address + at);
}

#endif
