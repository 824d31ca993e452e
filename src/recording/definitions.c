/* Reads the frames and stacks that records refer to by id. Nothing in them is trusted. */
#include "recording/definitions.h"

#include "recording/format.h"

#define FRAME_BYTES_LIMIT ((size_t)256 << 20)
/* A few bytes of ids can ask for megabytes of names. Past this many bytes, stacks are truncated. */
#define FIRST_ALLOWANCE ((size_t)128 << 20)
#define ALLOWANCE_OF_STACK ((size_t)64 << 10)

static void *slot_for(struct map *map, uint64_t id, size_t size)
{
	return id < ID_LIMIT ? map_obtain(map, &id, sizeof(id), size, NULL) : NULL;
}

/* A later pxtop may know more values. */
static uint8_t known_or_zero(uint64_t value, uint8_t count)
{
	return value < count ? (uint8_t)value : 0;
}

static void read_frame(struct definitions *definitions, const struct wire_message *record)
{
	struct buffer *packed =
		slot_for(&definitions->frames, wire_number(record, FRAME_ID), sizeof(*packed));

	if (!packed)
		return;
	definitions->frame_bytes -= packed->size;
	buffer_free(packed);
	if (definitions->frame_bytes > FRAME_BYTES_LIMIT)
		return;
	frame_pack(packed,
		   &(struct frame){ .symbol = wire_text(record, FRAME_SYMBOL),
				    .object = wire_text(record, FRAME_OBJECT),
				    .file = wire_text(record, FRAME_FILE),
				    .offset = wire_number(record, FRAME_OFFSET),
				    .function_start = wire_number(record, FRAME_FUNCTION_START),
				    .line = (uint32_t)wire_number(record, FRAME_LINE),
				    .language = known_or_zero(wire_number(record, FRAME_LANGUAGE),
							      LANGUAGES),
				    .role = known_or_zero(wire_number(record, FRAME_ROLE), ROLES),
				    .kernel = wire_number(record, FRAME_KERNEL),
				    .inlined = wire_number(record, FRAME_INLINED),
				    .data = wire_number(record, FRAME_DATA),
				    .locking = wire_number(record, FRAME_LOCKING) });
	definitions->frame_bytes += packed->size;
}

static void read_stack(struct definitions *definitions, struct stack_table *stacks,
		       const struct wire_message *record)
{
	struct stack **stack =
		slot_for(&definitions->stacks, wire_number(record, STACK_ID), sizeof(*stack));
	struct cursor ids = wire_bytes(record, STACK_FRAMES);
	scoped_buffer struct buffer packed = { 0 };

	if (!stack)
		return;
	definitions->allowance += ALLOWANCE_OF_STACK;
	for (size_t count = 0; ids.left && !ids.overrun && count < STACK_FRAME_LIMIT; count++) {
		uint64_t id = wire_varint(&ids);
		const struct buffer *frame = map_find(&definitions->frames, &id, sizeof(id));

		if (!frame || !frame->size ||
		    definitions->copied_bytes > definitions->allowance + FIRST_ALLOWANCE) {
			ids.overrun = true;
			break;
		}
		buffer_append(&packed, frame->bytes, frame->size);
		definitions->copied_bytes += frame->size;
	}
	stack_release(*stack);
	*stack = stack_intern(stacks, &packed,
			      wire_number(record, STACK_TRUNCATED) || ids.left || ids.overrun);
}

bool definitions_read(struct definitions *definitions, struct stack_table *stacks,
		      const struct wire_field *record)
{
	struct wire_message fields;

	if ((record->field != PXTOP_RECORD_FRAME && record->field != PXTOP_RECORD_STACK) ||
	    !wire_read(record->bytes, &fields))
		return false;
	if (record->field == PXTOP_RECORD_FRAME)
		read_frame(definitions, &fields);
	else
		read_stack(definitions, stacks, &fields);
	return true;
}

void definitions_clear(struct definitions *definitions)
{
	map_for_each(struct buffer, frame, &definitions->frames)
		buffer_free(frame);
	map_for_each(struct stack *, stack, &definitions->stacks)
		stack_release(*stack);
	map_clear(&definitions->frames);
	map_clear(&definitions->stacks);
	*definitions = (struct definitions){ 0 };
}
