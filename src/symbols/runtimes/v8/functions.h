/* A SharedFunctionInfo has what the closures of one function share, such as its name and script. */
#pragma once

#include "symbols/runtimes/v8/v8.h"

#define NO_POSITION (-1)

extern const struct object_type function_type, script_type;

/* The function at an address as it is now, with the `check` that BPF would give it. */
struct heap_frame v8_function_at(struct v8 *v8, uint64_t shared);
/* Whether it is a function, and still the one that was sampled. */
bool v8_knows_function(struct v8 *v8, const struct heap_frame *function);
/*
 * Packs its frame at a position, which is a count of characters in its script. Returns false, and
 * packs a mark, if it is not known.
 */
bool v8_pack_function(struct v8 *v8, const struct heap_frame *function, int32_t position,
		      bool is_inlined, struct buffer *packed);
