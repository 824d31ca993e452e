/* Works out a frame's layout by following the code from an address to its function's return. */
#pragma once

#include "symbols/code/frame_layout.h"

/* What the code from an address onwards has shown. */
struct epilogue_scan {
	struct frame_layout layout; /* at the first return that is the function's own */
	bool is_disputed;	    /* another path returns with a different stack pointer */
	/* A path with no further call sets the stack pointer to the frame pointer. */
	bool leaves_by_frame_pointer;
	uint64_t switch_jump;		  /* a computed jump that is made in the same frame, or 0 */
	struct frame_layout if_tail_call; /* what holds if a computed jump is a tail call */
};

struct epilogue_scan follow_to_return(struct disassembler *code, uint64_t address,
				      bool is_return_address);
/* Whether the present instruction calls a function that is seen never to return. */
bool calls_noreturn(const struct code_paths *paths);
