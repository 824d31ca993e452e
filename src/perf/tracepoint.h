/* The formats of tracepoints, and the fields of their samples. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/vector.h"

#define TRACEPOINT_LIMIT 8192
#define FORMAT_BYTES_LIMIT 32768

enum field_kind {
	FIELD_PLAIN,
	FIELD_DATA_LOC, /* __data_loc: the offset and size of a string later in the sample */
	FIELD_REL_LOC,	/* __rel_loc: the same, with the offset counted from the field's end */
};

/* All zeroes is a field that the format lacks, which reads as 0 or "". */
struct field {
	uint16_t offset, size;
	enum field_kind kind;
};

struct named_field {
	char *name;
	struct field field;
};

struct tracepoint {
	uint64_t id;
	char *name; /* "sched:sched_switch" */
	char *format;
	VECTOR(struct named_field) fields;
};

/* All zeroes is an empty set. */
struct tracepoints {
	struct map by_id;
};

/* Parses the text of a `format` file. NULL if it makes no sense or is past the limits. */
const struct tracepoint *tracepoints_add(struct tracepoints *set, const char *system,
					 const char *format, size_t size);
const struct tracepoint *tracepoints_find(const struct tracepoints *set, uint64_t id);
void tracepoints_free(struct tracepoints *set);

/* Reads perf's "tracing data". Returns false if it ends before the last format. */
bool tracepoints_unpack(struct tracepoints *set, struct cursor data);

struct field tracepoint_field(const struct tracepoint *tracepoint, const char *name);
/* The bit that the format prints as this text, as in { 0x1, "S" }; or 0. */
uint64_t tracepoint_flag(const struct tracepoint *tracepoint, const char *text);
/* Whether a sample of this size could have the format. */
bool tracepoint_fits(const struct tracepoint *tracepoint, size_t raw_size);

static inline uint64_t field_number(struct field field, const struct cursor *raw)
{
	return cursor_peek(raw, field.offset, field.size);
}

/* Copies a string field, cut to fit and padded with zeroes. */
void field_text(struct field field, struct cursor raw, char *text, size_t size);
