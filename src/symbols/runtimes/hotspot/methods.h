/* A Method leads to its bytecode and its table of lines, and through its class to their names. */
#pragma once

#include "symbols/runtimes/hotspot/hotspot.h"

#define NO_BYTECODE (-1)

struct method {
	struct cached_object cached;
	struct buffer name; /* "java.util.HashMap.get" */
	struct buffer file, line_table;
	struct reading reading;
	uint64_t bytecode; /* its address */
	uint32_t bytecode_size;
};

extern const struct object_type method_type;

/* NULL if that is no method. It lasts until the next call. */
const struct method *hotspot_method(struct hotspot *hotspot, uint64_t address);
/* Packs its frame at an index in its bytecode. For NULL, or one not trusted, it packs a mark and is
 * false. */
bool method_pack(const struct hotspot *hotspot, const struct method *method, int32_t index,
		 bool is_inlined, struct buffer *packed);
/* Appends the Symbol at an index of a constant pool. */
bool hotspot_read_constant(struct hotspot *hotspot, uint64_t pool, uint32_t index,
			   struct buffer *out);
