/* Writes the histories of views as notes. collect/trace/ticks.c reads them. */
#pragma once

#include "recording/encoder.h"
#include "table/history.h"

/* All zeroes, with `notebook` set, is ready for use. */
struct tick_notes {
	struct notebook *notebook;
	struct map frames, stacks; /* from a pointer to an id; the stacks are held */
};

/* Takes a settled tick of each enum ticked_view. Its last note marks them as whole. */
void tick_notes_write_tick(struct tick_notes *notes, const struct tick *const *ticks,
			   uint32_t capabilities);
/* It replaces any earlier note of the same open wait. */
void tick_notes_write_open_wait(struct tick_notes *notes, enum ticked_view view, uint64_t waiter,
				const struct open_wait *open_wait);
void tick_notes_clear(struct tick_notes *notes);
