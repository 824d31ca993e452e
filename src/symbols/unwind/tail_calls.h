/*
 * Restores the frames of functions that left the stack by a tail call. A library's entry point
 * often jumps to a hidden function, and it is the entry point's name that tells a lock from an idle
 * wait.
 *
 * The call before a return address says which function it called. If the next inner frame is not in
 * that function, the function has jumped away, and gets a frame with an offset of 0. So does the
 * one that it jumped to, if it can have jumped to no other.
 *
 * The frames are inserted after unwinding, since finding them can load and evict images.
 */
#pragma once

#include "symbols/unwind/unwind_state.h"

/*
 * How many innermost frames are examined. It is enough to reach the caller of Abseil's Mutex::Lock,
 * which is the deepest of the common locks.
 */
#define TAIL_CALL_DEPTH 12

/* A function in one of the process's objects. */
struct located_function {
	struct object *object;
	const char *path; /* NULL if the function is not known */
	uint64_t address; /* of its start in the image; 0 for a frame that has no symbol */
};

/* A call that may not have gone straight to the next inner frame. */
struct candidate_call {
	struct located_function caller, inner;
	uint64_t return_address;
	size_t packed_at; /* where the caller's frame begins */
	bool inner_is_return_address;
	bool may_skip_frames; /* frames may be missing here for other reasons than a tail call */
};

/* The candidates in one stack. It starts as all zeroes. */
struct tail_calls {
	struct candidate_call calls[TAIL_CALL_DEPTH];
	size_t count, depth;
	struct located_function previous;
	bool previous_is_return_address;
};

/* Call this for each frame, innermost first, with the offset at which it was packed. */
void tail_calls_note(const struct unwind_state *state, const struct code_location *location,
		     bool is_return_address, size_t packed_at);
/* Call this for a frame that is packed in another way. */
static inline void tail_calls_skip(struct tail_calls *noted)
{
	noted->previous.path = NULL;
	noted->depth++;
}

/* Inserts the missing frames among those that were packed. */
void tail_calls_insert(const struct unwind_state *state, struct buffer *packed);
