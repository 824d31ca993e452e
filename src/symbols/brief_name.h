/* Shortens the name of a function for a sentence, to what its programmer would say. */
#pragma once

#include "symbols/stack.h"

/* Appends "Store.Get" for Go's example.com/shop.(*Store).Get. A native name stays whole. */
void frame_name_briefly(struct buffer *out, const struct frame *frame);
