/*
 * Steps out of code that has no CFI: by what its instructions show, or else by the frame pointer. A
 * function that sets no frame pointer leaves the register pointing at some caller's frame, and
 * following it then skips the callers in between. Where that may have happened, a frame marks the
 * gap.
 */
#pragma once

#include "symbols/unwind/unwind_state.h"

/* The layout of the frame at a location in an image, as its instructions show it. */
struct frame_layout decoded_layout(const struct unwind_state *state,
				   const struct code_location *location);
/* Whether the location is in a named function whose code has set the frame pointer. */
bool sets_frame_pointer(const struct unwind_state *state, const struct code_location *location);
/*
 * Moves to the caller. Pack the location first, since this may pack a gap, and may evict the
 * location's image.
 */
enum step step_without_cfi(struct unwind_state *state, const struct code_location *location,
			   const struct frame_layout *layout, struct buffer *packed);
