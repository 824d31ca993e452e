/*
 * Keeps the screen answering keys during long work, with no second thread touching the history.
 *
 * The screen installs a pacer around such work. The few loops whose length grows with the number
 * of entries call pacer_step(), as kernel code calls cond_resched(), and nothing in between knows
 * of it. A step may run the screen's key handlers, so no lock may be held across one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pacer {
	/* Returns whether the work is still wanted. It must not change what the work reads. */
	bool (*pause)(void *context);
	void *context;
	uint32_t steps;
	bool is_cancelled;
};

/* Paces the calling thread's work until pacer_end(). Pacers do not nest. */
void pacer_begin(struct pacer *pacer);
void pacer_end(void);

/*
 * Pauses once in many calls, and returns whether to go on. Work that must be finished, such as
 * freeing, ignores the answer. With no pacer it does nothing, and is true.
 */
bool pacer_step(void);
/* Whether a pause has cancelled the work. What that work has built is fit only to be freed. */
bool pacer_is_cancelled(void);
