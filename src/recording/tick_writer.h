/* Writes the histories of views as records, which tick_reader.h turns back into histories. */
#pragma once

#include "recording/codec.h"
#include "recording/encoder.h"

/* All zeroes, with `encoder` set, is ready for use. */
struct tick_writer {
	struct encoder *encoder;
	struct map frames, stacks; /* from a pointer to an id; the stacks are held */
};

/* Writes each view's tick of that index, and last a record that marks them as whole. */
void tick_writer_write_tick(struct tick_writer *writer, const ticked_views *views, size_t index);
/* It replaces any earlier record of the same wait. */
void tick_writer_write_open_wait(struct tick_writer *writer, const struct ticked_view *view,
				 uint64_t waiter, const struct open_wait *open_wait);
void tick_writer_clear(struct tick_writer *writer);
