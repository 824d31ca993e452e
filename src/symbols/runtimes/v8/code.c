/* Finds the code at an address, and decodes its tables. */
#include "symbols/runtimes/v8/code.h"

#include "base/units.h"
#include "base/wire.h"
#include "symbols/runtimes/v8/functions.h"
#include "symbols/runtimes/v8/objects.h"

#define STREAM_CODE 8
#define CODE_INSTRUCTIONS 40
#define WRAPPER_SHARED 8
#define CODE_ALIGNMENT 32
#define SEARCH_BYTES (256 << 10)
#define HINT_SHIFT 5
#define HINT_LIMIT 65536
#define MISS_LIFE_NS (2 * NS_PER_SECOND)
#define INLINED_LIMIT 1024
#define INLINE_DEPTH_LIMIT 64
#define WIDE_PREFIXES 2
#define ADDRESS_BITS 48

struct inlining_entry {
	uint64_t position; /* of the call */
	int32_t literal;   /* that has the function, or -1 if it calls itself */
};

struct inlined_call {
	uint64_t position;
	struct heap_frame function;
};

struct code_object {
	struct cached_object cached;
	uint64_t start, end;
	struct buffer positions;
	uint64_t bytecode; /* of baseline code; or 0 */
	uint64_t owner;	   /* of optimised code: its function; or 0 */
	VECTOR(struct inlined_call) calls;
};

struct bytecode {
	struct cached_object cached;
	struct buffer instructions, positions;
};

struct code_hint {
	uint64_t stream;    /* in which the range last was; or 0 */
	uint64_t missed_ns; /* when it was found to be in none */
};

static uint64_t unwrap(struct v8 *v8, uint64_t object)
{
	uint32_t wrapper = constants_of(v8)->type_of_wrapper;

	if (wrapper && v8_type(v8, object) == wrapper)
		object = v8_field(v8, object, WRAPPER_SHARED);
	return v8_is_pointer(object) ? v8_address(object, 1) : 0;
}

static uint64_t item_of(struct v8 *v8, uint64_t array, uint32_t index)
{
	return remote_u64(&v8->base.remote, v8_item_address(v8, array, index));
}

static void read_inlined_calls(struct v8 *v8, uint64_t data, struct code_object *code)
{
	const struct v8_constants *constants = constants_of(v8);
	uint64_t literals = item_of(v8, data, constants->literals_index);
	uint64_t owner_at = v8_item_address(v8, data, constants->owner_index);
	uint64_t owner = remote_u64(&v8->base.remote, owner_at);
	scoped_buffer struct buffer bytes = { 0 };
	struct inlining_entry entry;

	/* The collector may move the function, and its frames then have the new address. */
	if (constants->type_of_wrapper && v8_type(v8, owner) == constants->type_of_wrapper)
		owner_at = v8_address(owner, WRAPPER_SHARED);
	code->owner = owner_at ? read_witness(&code->cached, &v8->base.remote, owner_at) : 0;
	if (!code->owner)
		return;
	v8_read_bytes(v8, item_of(v8, data, constants->inlining_index), 0, &bytes);
	for (struct cursor entries = cursor_over(bytes.bytes, bytes.size);
	     code->calls.count < INLINED_LIMIT && cursor_read(&entries, &entry, sizeof(entry));) {
		uint64_t function =
			entry.literal < 0
				? code->owner
				: unwrap(v8, item_of(v8, literals, (uint32_t)entry.literal));

		vector_push(&code->calls,
			    (struct inlined_call){ entry.position, v8_function_at(v8, function) });
	}
}

static int64_t read_code(void *context, const uint64_t *key, void *entry)
{
	struct v8 *v8 = context;
	const struct v8_constants *constants = constants_of(v8);
	struct remote *remote = &v8->base.remote;
	struct code_object *code = entry;
	uint64_t object = read_witness(&code->cached, remote, key[0] + STREAM_CODE);

	code->start = key[0] + constants->stream_instructions;
	if (v8_type(v8, object) != constants->type_of_code ||
	    v8_field(v8, object, CODE_INSTRUCTIONS) != code->start)
		return -1;
	code->end = code->start + remote_u32(remote, v8_address(object, constants->code_size));

	uint64_t data =
		read_witness(&code->cached, remote, v8_address(object, constants->code_data));
	uint64_t positions = v8_field(v8, object, constants->code_positions);

	if (v8_is_pointer(positions) && !v8_read_bytes(v8, positions, 0, &code->positions))
		return -1;
	if (v8_type(v8, data) == constants->type_of_bytecode)
		code->bytecode = data;
	else
		read_inlined_calls(v8, data, code);
	return (int64_t)(code->positions.capacity +
			 code->calls.capacity * sizeof(struct inlined_call));
}

static void free_code(void *entry)
{
	struct code_object *code = entry;

	buffer_free(&code->positions);
	vector_free(&code->calls);
}

const struct object_type code_object_type = { .size = sizeof(struct code_object),
					      .read = read_code,
					      .free = free_code };

/* The key has its function too, so that no other function's bytecode passes for it later. */
static int64_t read_bytecode(void *context, const uint64_t *key, void *entry)
{
	struct v8 *v8 = context;
	const struct v8_constants *constants = constants_of(v8);
	struct bytecode *bytecode = entry;

	if (v8_type(v8, key[0]) != constants->type_of_bytecode)
		return -1;
	v8_read_bytes(v8, key[0], constants->bytecode_start, &bytecode->instructions);
	v8_read_bytes(v8, v8_field(v8, key[0], constants->bytecode_positions), 0,
		      &bytecode->positions);
	return (int64_t)(bytecode->instructions.capacity + bytecode->positions.capacity);
}

static void free_bytecode(void *entry)
{
	struct bytecode *bytecode = entry;

	buffer_free(&bytecode->instructions);
	buffer_free(&bytecode->positions);
}

const struct object_type bytecode_type = { .size = sizeof(struct bytecode),
					   .read = read_bytecode,
					   .free = free_bytecode };

static const struct bytecode *find_bytecode(struct v8 *v8, const struct v8_frame *frame,
					    uint64_t array)
{
	if (!v8_is_pointer(array))
		return NULL;
	return object_cache_get(
		&v8->bytecodes, &bytecode_type, &v8->base.remote, v8,
		(uint64_t[]){ array, frame->function->function ^ frame->function->check });
}

static bool is_stream_map(struct v8 *v8, uint64_t address, uint64_t word)
{
	if (!v8->stream_map && word % sizeof(word) == 1 && !(word >> ADDRESS_BITS) &&
	    v8_type(v8, address + 1) == constants_of(v8)->type_of_stream)
		v8->stream_map = word;
	return word && word == v8->stream_map;
}

/* Nothing that can be read leads from an instruction to its header, so this searches backwards. */
static uint64_t find_stream(struct v8 *v8, uint64_t address)
{
	uint64_t first = address - address % CODE_ALIGNMENT - constants_of(v8)->stream_instructions;
	uint64_t word;

	for (uint64_t stream = first; first - stream < SEARCH_BYTES &&
				      remote_read(&v8->base.remote, stream, &word, sizeof(word));
	     stream -= CODE_ALIGNMENT) {
		if (is_stream_map(v8, stream, word))
			return stream;
	}
	return 0;
}

static const struct code_object *code_if_it_holds(struct v8 *v8, uint64_t stream, uint64_t address)
{
	const struct code_object *code =
		stream ? object_cache_get(&v8->codes, &code_object_type, &v8->base.remote, v8,
					  (uint64_t[]){ stream, 0 })
		       : NULL;

	return code && code->start <= address && address < code->end ? code : NULL;
}

static const struct code_object *find_code(struct v8 *v8, uint64_t address)
{
	uint64_t range = address >> HINT_SHIFT;

	if (v8->code_hints.count == HINT_LIMIT)
		map_clear(&v8->code_hints);

	struct code_hint *hint =
		map_obtain(&v8->code_hints, &range, sizeof(range), sizeof(*hint), NULL);
	const struct code_object *code = code_if_it_holds(v8, hint->stream, address);

	if (code || (hint->missed_ns && v8->base.remote.since_ns < hint->missed_ns + MISS_LIFE_NS))
		return code;
	hint->stream = find_stream(v8, address);
	code = code_if_it_holds(v8, hint->stream, address);
	if (!code)
		*hint = (struct code_hint){ .missed_ns = now_ns() };
	return code;
}

/* A position has a flag, the offset in the script, and which inlined call it is in. Both have 1
 * added. */
static int32_t offset_in_script(uint64_t position)
{
	return (int32_t)(position >> 1 & 0x3fffffff) - 1;
}

static uint32_t inlined_call_of(uint64_t position)
{
	return (uint32_t)(position >> 31 & 0xffff) - 1;
}

/* The table has pairs of steps: in the code, above one or from V8 14 two flags, and in the
 * position. */
static uint64_t position_at(const struct v8 *v8, const struct buffer *positions, uint64_t offset)
{
	uint32_t flag_bits = constants_of(v8)->major >= 14 ? 2 : 1;
	struct cursor table = cursor_over(positions->bytes, positions->size);
	uint64_t position = 0, found = 0;

	for (uint64_t at = 0; table.left && !table.overrun;) {
		at += wire_varint(&table) >> flag_bits;

		uint64_t step = wire_varint(&table);

		/* The steps begin at -1, which stands for the function's entry. */
		if (at > offset + 1)
			break;
		position += -(step & 1) ^ step >> 1;
		/* The flag marks a position in V8's own source. */
		if (!(position & 1))
			found = position;
	}
	return found;
}

/* The table has the size of the prologue, and then of each bytecode's instructions. */
static int32_t baseline_position(struct v8 *v8, const struct v8_frame *frame,
				 const struct code_object *code, uint64_t address)
{
	const struct v8_constants *constants = constants_of(v8);
	const struct bytecode *bytecode = find_bytecode(v8, frame, code->bytecode);
	struct cursor sizes = cursor_over(code->positions.bytes, code->positions.size);
	uint64_t end = code->start + wire_varint(&sizes), offset = 0;

	if (!bytecode || address < end)
		return NO_POSITION;

	struct cursor instructions =
		cursor_over(bytecode->instructions.bytes, bytecode->instructions.size);

	while (sizes.left && !sizes.overrun && (end += wire_varint(&sizes)) <= address) {
		uint64_t opcode = cursor_peek(&instructions, offset, 1);
		uint64_t scale = opcode < WIDE_PREFIXES ? opcode + 1 : 0;

		if (scale)
			opcode = cursor_peek(&instructions, ++offset, 1);
		if (!constants->bytecode_sizes[scale][opcode])
			return NO_POSITION;
		offset += constants->bytecode_sizes[scale][opcode];
	}
	return offset_in_script(position_at(v8, &bytecode->positions, offset));
}

bool v8_pack_compiled(struct v8 *v8, const struct v8_frame *frame, uint64_t address,
		      struct buffer *packed)
{
	const struct code_object *code = find_code(v8, address);

	if (code && code->bytecode && code->bytecode == frame->bytecode) {
		v8_pack_function(v8, frame->function, baseline_position(v8, frame, code, address),
				 false, packed);
		return true;
	}
	if (!code || code->owner != frame->function->function)
		return false;

	uint64_t position = position_at(v8, &code->positions, address - code->start);

	for (int depth = 0;
	     inlined_call_of(position) < code->calls.count && depth < INLINE_DEPTH_LIMIT; depth++) {
		const struct inlined_call *call = &code->calls.items[inlined_call_of(position)];

		v8_pack_function(v8, &call->function, offset_in_script(position), true, packed);
		position = call->position;
	}
	v8_pack_function(v8, frame->function, offset_in_script(position), false, packed);
	return true;
}

int32_t v8_interpreted_position(struct v8 *v8, const struct v8_frame *frame)
{
	/* The offset is a small integer, counted from the pointer to the array. */
	uint32_t offset =
		(uint32_t)v8_integer(frame->bytecode_offset) + 1 - constants_of(v8)->bytecode_start;
	const struct bytecode *bytecode =
		(uint32_t)frame->bytecode_offset ? NULL : find_bytecode(v8, frame, frame->bytecode);

	if (!bytecode || offset >= bytecode->instructions.size)
		return NO_POSITION;
	return offset_in_script(position_at(v8, &bytecode->positions, offset));
}
