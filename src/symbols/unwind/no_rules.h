/*
 * Steps out of code that has no unwinding rules: by what its instructions show, or else by the
 * frame pointer. A function that has not set that leaves it at some caller's frame, and following
 * it then skips the callers in between. Where that may have happened, the stack says so.
 */
#pragma once

#include "symbols/unwind/walk.h"

/* The frame at a place in an image, as its instructions show it. */
struct frame_layout decoded_layout(const struct walk *walk, const struct place *place);
/* Whether the place is in a named function whose code has set the frame pointer. */
bool sets_frame_pointer(const struct walk *walk, const struct place *place);
/* Call it once the place is packed: it may pack a gap, and may unload the place's image. */
enum step step_without_rules(struct walk *walk, const struct place *place,
			     const struct frame_layout *layout, struct buffer *packed);
