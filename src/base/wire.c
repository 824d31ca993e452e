/* Numbered fields in the wire format of Protocol Buffers. */
#include "base/wire.h"

#include <endian.h>

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

void wire_put_varint(struct buffer *out, uint64_t value)
{
	uint8_t bytes[10];
	size_t size = 0;

	for (; value > 0x7f; value >>= 7)
		bytes[size++] = (uint8_t)value | 0x80;
	bytes[size++] = (uint8_t)value;
	buffer_append(out, bytes, size);
}

static void put_key(struct buffer *out, uint32_t field, enum wire_type type)
{
	wire_put_varint(out, (uint64_t)field << 3 | type);
}

void wire_put_number(struct buffer *out, uint32_t field, uint64_t value)
{
	if (!value)
		return;
	put_key(out, field, WIRE_VARINT);
	wire_put_varint(out, value);
}

void wire_put_double(struct buffer *out, uint32_t field, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	if (!bits)
		return;
	put_key(out, field, WIRE_FIXED64);
	buffer_put_u64(out, htole64(bits));
}

void wire_put_bytes(struct buffer *out, uint32_t field, const void *bytes, size_t size)
{
	put_key(out, field, WIRE_BYTES);
	wire_put_varint(out, size);
	buffer_append(out, bytes, size);
}

void wire_put_text(struct buffer *out, uint32_t field, const char *text)
{
	if (text && *text)
		wire_put_bytes(out, field, text, strlen(text) + 1);
}

uint64_t wire_varint(struct cursor *cursor)
{
	uint64_t value = 0;

	for (uint32_t shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	cursor->overrun = true;
	return 0;
}

bool wire_next(struct cursor *cursor, struct wire_field *field)
{
	uint64_t key = cursor->left ? wire_varint(cursor) : 0;

	*field = (struct wire_field){ .field = key >> 3 };
	if (!key)
		return false;
	switch (key & 7) {
	case WIRE_VARINT:
		field->number = wire_varint(cursor);
		break;
	case WIRE_FIXED64:
		cursor_read(cursor, &field->number, sizeof(field->number));
		field->number = le64toh(field->number);
		break;
	case WIRE_BYTES:
		field->bytes = cursor_part(cursor, wire_varint(cursor));
		break;
	case WIRE_FIXED32:
		cursor_u32(cursor);
		break;
	default:
		cursor->overrun = true;
	}
	return !cursor->overrun;
}

bool wire_read(struct cursor cursor, struct wire_message *message)
{
	message->whole = cursor;
	message->present = 0;
	for (struct wire_field field; wire_next(&cursor, &field);) {
		if (field.field >= WIRE_INDEXED_FIELDS)
			continue;
		message->fields[field.field] = field;
		message->present |= UINT64_C(1) << field.field;
	}
	return !cursor.overrun;
}

struct wire_field wire_search(const struct wire_message *message, uint32_t field)
{
	struct cursor cursor = message->whole;
	struct wire_field last = { 0 };

	for (struct wire_field each; wire_next(&cursor, &each);) {
		if (each.field == field)
			last = each;
	}
	return last;
}

double wire_double(const struct wire_message *message, uint32_t field)
{
	uint64_t bits = wire_number(message, field);
	double value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

const char *wire_text(const struct wire_message *message, uint32_t field)
{
	struct cursor bytes = wire_bytes(message, field);

	return cursor_string(&bytes);
}
