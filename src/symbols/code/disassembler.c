/* Reads and decodes an object's machine code. */
#include "symbols/code/disassembler.h"

#define BLOCK_SIZE 4096
#define BLOCK_LIMIT 256
#define DECODE_LIMIT 65536
#define CALL_SIZE_LIMIT 8

/* It overlaps the next, so that no instruction or pattern is split. */
struct block {
	uint8_t bytes[BLOCK_SIZE + CODE_PATTERN_LIMIT];
	size_t size;
};

void disassembler_free(struct disassembler *code)
{
	map_clear(&code->blocks);
}

/* Returns how many bytes can be read at *bytes. */
static size_t bytes_at(struct disassembler *code, uint64_t address, const uint8_t **bytes)
{
	if (address < code->start || address >= code->end)
		return 0;

	uint64_t offset = (address - code->start) % BLOCK_SIZE, start = address - offset;
	bool is_new;
	struct block *block =
		map_obtain(&code->blocks, &start, sizeof(start), sizeof(*block), &is_new);

	if (is_new) {
		size_t size = MIN(sizeof(block->bytes), code->end - start);

		if (code->read(code->source, start, block->bytes, size))
			block->size = size;
		else
			code->has_failed = true;
	}
	*bytes = block->bytes + offset;
	return block->size > offset ? block->size - offset : 0;
}

bool code_matches(struct disassembler *code, uint64_t address, const void *bytes, size_t size)
{
	const uint8_t *found;
	size_t available = bytes_at(code, address, &found);

	return available && available >= size && !memcmp(found, bytes, size);
}

bool code_is_exhausted(const struct disassembler *code)
{
	return code->decoded >= DECODE_LIMIT || code->blocks.count >= BLOCK_LIMIT;
}

bool code_decode(struct disassembler *code, uint64_t address, struct opcode *opcode)
{
	const uint8_t *found;

	if (code_is_exhausted(code))
		return false;
	code->decoded++;

	size_t size = bytes_at(code, address, &found);

	return size && opcode_decode(found, size, address, opcode);
}

bool code_follows_call(struct disassembler *code, uint64_t address, uint64_t *callee)
{
	bool found = false;

	/* Code cannot be decoded backwards, so each length is tried. A direct call is likeliest. */
	*callee = 0;
	for (size_t size = 2; size <= CALL_SIZE_LIMIT && !*callee; size++) {
		struct opcode opcode;

		if (!code_decode(code, address - size, &opcode) || opcode.size != size ||
		    opcode.flow != FLOW_CALL)
			continue;
		found = true;
		*callee = opcode.target;
	}
	return found;
}

uint64_t code_function_start(struct disassembler *code, uint64_t address)
{
	uint64_t offset;

	return symbol_table_find(code->symbols, address, &offset) ? address - offset : 0;
}
