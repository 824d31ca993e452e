/*
 * Puts back the frames of functions that left the stack by a tail call. A library's entry point
 * often jumps to a hidden function, and its name is what tells a lock from an idle wait.
 *
 * The call before a return address says whom it called. If the next inner frame is not in that
 * function, the function has jumped away, and gets a frame with an offset of 0. So does the one
 * that it jumped to, if it can have jumped to no other.
 *
 * The frames are inserted after the walk, since finding them can load and drop images.
 */
#pragma once

#include "symbols/unwind/walk.h"

/* Enough to reach the caller of Abseil's Mutex::Lock, which is the deepest of the common locks. */
#define TAIL_CALL_DEPTH 12

/* A function in one of the process's objects. */
struct located_function {
	struct object *object;
	const char *path; /* NULL if the function is not known */
	uint64_t address; /* of its start in the image; 0 for a frame that has no symbol */
};

/* A call that may not have gone straight to the next inner frame. */
struct doubtful_call {
	struct located_function caller, inner;
	uint64_t return_address;
	size_t packed_at; /* where the caller's frame begins */
	bool inner_is_return;
	bool may_skip_frames;
};

/* All zeroes at the start of a walk. */
struct tail_calls {
	struct doubtful_call calls[TAIL_CALL_DEPTH];
	size_t count, depth;
	struct located_function previous;
	bool previous_is_return;
};

/* For each frame of the walk, innermost first, with the offset at which it was packed. */
void tail_calls_note(const struct walk *walk, const struct place *place, bool is_return,
		     size_t packed_at);
void tail_calls_insert(const struct walk *walk, struct buffer *packed);
