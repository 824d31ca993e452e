/*
 * Numbered fields in the wire format of Protocol Buffers. A reader skips those that it does not
 * know.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* Zero, NULL and the empty string are not written, and are what a missing field means. */
void wire_put_number(struct buffer *out, uint32_t field, uint64_t value);
void wire_put_double(struct buffer *out, uint32_t field, double value);
/* With its NUL, so that a reader needs no copy. */
void wire_put_text(struct buffer *out, uint32_t field, const char *text);
/* These two are always written, so that a field can repeat. */
void wire_put_bytes(struct buffer *out, uint32_t field, const void *bytes, size_t size);
void wire_put_varint(struct buffer *out, uint64_t value);

struct wire_field {
	uint64_t field;
	uint64_t number;     /* 0 if it holds bytes */
	struct cursor bytes; /* empty if it holds a number */
};

/* False at the end, which a zero byte also marks, and if the cursor has been overrun. */
bool wire_next(struct cursor *cursor, struct wire_field *field);
uint64_t wire_varint(struct cursor *cursor);

#define WIRE_INDEXED_FIELDS 40

/*
 * Gives the last value of any field by its number. The first fields are indexed, and a later one is
 * searched for in the bytes, which must outlive the message.
 */
struct wire_message {
	struct cursor whole;
	uint64_t present; /* a bit for each of those; the others are not initialised */
	struct wire_field fields[WIRE_INDEXED_FIELDS];
};

/* Returns false if the message is malformed. */
bool wire_read(struct cursor cursor, struct wire_message *message);
/* All zeroes if it is missing. */
struct wire_field wire_search(const struct wire_message *message, uint32_t field);

static inline uint64_t wire_number(const struct wire_message *message, uint32_t field)
{
	if (field < WIRE_INDEXED_FIELDS)
		return message->present >> field & 1 ? message->fields[field].number : 0;
	return wire_search(message, field).number;
}

static inline struct cursor wire_bytes(const struct wire_message *message, uint32_t field)
{
	if (field < WIRE_INDEXED_FIELDS)
		return message->present >> field & 1 ? message->fields[field].bytes
						     : (struct cursor){ 0 };
	return wire_search(message, field).bytes;
}

double wire_double(const struct wire_message *message, uint32_t field);
/* "" if it is missing or has no NUL. */
const char *wire_text(const struct wire_message *message, uint32_t field);
