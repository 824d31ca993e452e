/*
 * A tick knows how long its waits were, but not when. The event log keeps the last few seconds'
 * long waits, timer samples and facts with their times, from which a stall is found and explained.
 */
#pragma once

#include "base/units.h"
#include "table/history.h"

#define LOGGED_WAIT_NS (30 * NS_PER_MS) /* a shorter one is left out */

/* One of the timer's samples. */
struct logged_run {
	struct key key;
	struct window window; /* the running time that it stands for */
	uint64_t turn;	      /* of its event loop, if a runtime counts those; or 0 */
	uint64_t sleeps;      /* how often its thread had blocked */
};

struct logged_fact {
	struct fact fact;
	struct fact_sums sums;
	struct window window; /* over which it was measured */
};

/* All zeroes is empty, and off. It holds what the keys and facts refer to. */
struct event_log {
	bool is_on;
	VECTOR(struct open_wait) waits; /* they have all ended */
	VECTOR(struct logged_run) runs;
	VECTOR(struct logged_fact) facts;
};

/* These three do nothing to a log that is off or full. */
void event_log_add_wait(struct event_log *log, struct open_wait wait);
void event_log_add_run(struct event_log *log, struct logged_run run);
void event_log_add_fact(struct event_log *log, const struct fact *fact, struct fact_sums sums,
			struct window window);

/* Drops what had ended by then, and more of the oldest if the log is nearly full. */
void event_log_forget(struct event_log *log, uint64_t until_ns);
void event_log_free(struct event_log *log);
