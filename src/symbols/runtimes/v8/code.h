/*
 * A function runs in one of three ways. The interpreter keeps its place in the frame. Baseline code
 * has a table from its instructions to the bytecode. Optimised code has one from its instructions
 * to positions in the source, which also tell what is inlined.
 */
#pragma once

#include "symbols/runtimes/v8/v8.h"

extern const struct object_type code_object_type, bytecode_type;

/* What is known of one frame of JavaScript. */
struct v8_frame {
	const struct heap_frame *function;
	uint64_t bytecode,
		bytecode_offset; /* its two slots, which mean nothing in optimised code */
};

/* Packs the frames at an instruction, if that is of the function's compiled code. */
bool v8_pack_compiled(struct v8 *v8, const struct v8_frame *frame, uint64_t address,
		      struct buffer *packed);
/* The position at which the interpreter is, or NO_POSITION if it is not the interpreter's frame. */
int32_t v8_interpreted_position(struct v8 *v8, const struct v8_frame *frame);
