/* Moves the histories of views into notes, and offcpu's into perf's samples too. */
#pragma once

#include "recording/offcpu_samples.h"
#include "recording/tick_writer.h"

struct tick_log {
	struct tick_notes notes;
	struct offcpu_samples samples;
	struct map open_waits[TICKED_VIEWS]; /* from struct open_wait_key to the open wait as it was
						last written */
	uint64_t end_ns;		     /* of the last tick */
};

/* Writes the ticks that end by then and the open waits that have changed, and takes what is over.
 */
void tick_log_take(struct tick_log *log, struct history *const *histories, uint64_t until_ns);
/* Accounts for the open waits that are left, as far as the last tick. */
void tick_log_end(struct tick_log *log);
void tick_log_clear(struct tick_log *log);
