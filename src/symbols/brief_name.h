/* Shortens a name for a sentence, to what its programmer would say. */
#pragma once

#include "symbols/stack.h"

/*
 * Appends "Store.Get" for Go's example.com/shop.(*Store).Get. A native name keeps its scopes, and
 * loses its template arguments and ABI tags.
 */
void frame_name_briefly(struct buffer *out, const struct frame *frame);
/* Appends "Pool::shards[3].lock" for Pool<int>::shards[abi:cxx11][3].lock. */
void variable_name_briefly(struct buffer *out, const char *name);
