/* Sums the ticks of some time into one for each view, which is small enough to keep for months. */
#pragma once

#include "recording/codec.h"

/* It has a history for each of the views, with one tick. */
struct summary {
	const ticked_views *sources;
	ticked_views views;
	size_t shrunk_size; /* as it was last left */
};

/* The sources must outlive it. */
void summary_init(struct summary *summary, const ticked_views *sources, uint64_t start_ns);
/* Empties it. The next begins where it ended. */
void summary_restart(struct summary *summary);
void summary_free(struct summary *summary);

struct window summary_window(const struct summary *summary);

/* Adds each view's tick of that index, which must follow what it has. */
void summary_add_tick(struct summary *summary, const ticked_views *views, size_t index);
/*
 * Adds the part that lies in its time of the sources' open waits: of those that have ended by
 * `until_ns`, or with UINT64_MAX, of all. Each must be added once.
 */
void summary_add_open_waits(struct summary *summary, uint64_t until_ns);
void summary_shrink(struct summary *summary);
