/*
 * Moves ticks out of the views' histories and into a recording. An open wait outlasts ticks, so it
 * is written when it appears and again whenever it changes.
 */
#pragma once

#include "recording/offcpu_samples.h"
#include "recording/tick_writer.h"

struct tick_log {
	const ticked_views *views;
	struct tick_writer writer;
	struct offcpu_samples samples; /* of the view whose codec asks for them */
	struct own_event timer;	       /* likewise, of the view that has timer samples */
	struct map *written;	       /* by view: each open wait, as it was last written */
	uint64_t end_ns;	       /* of the last tick */
	bool leaves_histories;	       /* for their owner to forget */
};

/* The arguments must outlive it. */
void tick_log_init(struct tick_log *log, const ticked_views *views, struct encoder *encoder);
/* Writes the ticks that end by then and the waits that have changed, and forgets what is over. */
void tick_log_take(struct tick_log *log, uint64_t until_ns);
/* What follows will need nothing that came before: names and open waits are written again. */
void tick_log_stand_alone(struct tick_log *log);
/* Accounts for the open waits that are left, as far as the last tick. */
void tick_log_end(struct tick_log *log);
/* All zeroes may be cleared too. */
void tick_log_clear(struct tick_log *log);
