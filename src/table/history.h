/* What one view has gathered: the change in each tick, and the waits that outlast a tick. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "table/estimator.h"
#include "table/key.h"
#include "table/stats.h"

#define DIRECT_LIMIT 65536 /* in one tick */

struct losses {
	uint64_t lost; /* events that a full ring or table, or a skipped hook, cost something */
	uint64_t unmatched; /* begins with no end, and ends with no begin */
	uint64_t direct_dropped;
};

void losses_add(struct losses *losses, const struct losses *other);

struct window {
	uint64_t start_ns, end_ns;
};

static inline uint64_t window_length_ns(struct window window)
{
	return window.end_ns - window.start_ns;
}

/* A single wait or run that reached the threshold. */
struct direct {
	struct subject subject;
	uint64_t start_ns;
	uint64_t duration_ns;
	uint32_t cpu; /* on which it ended */
	bool open;
	bool early;
};

typedef VECTOR(struct direct) direct_list;

void directs_sort_longest_first(direct_list *directs);

/* The memory of a tick's cells that have nothing left to lose, and that of the rest. */
struct footprint {
	size_t residue_bytes, thinnable_bytes;
};

/* It covers the times after start_ns, up to and including end_ns. */
struct tick {
	uint64_t start_ns, end_ns;
	struct map cells; /* from struct subject to struct tally */
	struct map
		samples; /* likewise, of the waits that sampled ones stand for: see struct pool */
	direct_list directs;
	struct losses losses;
	bool settled;	 /* no cell is keyed by a handle */
	bool is_thinned; /* its lighter cells have been moved to overflow cells */
	size_t residue;	 /* at least so many of its cells have nothing left to lose */
	bool is_weighed; /* no cell has changed since `of_cells` was found */
	struct footprint of_cells;
};

static inline struct window tick_window(const struct tick *tick)
{
	return (struct window){ .start_ns = tick->start_ns, .end_ns = tick->end_ns };
}

static inline bool tick_lies_within(const struct tick *tick, struct window window)
{
	return tick->start_ns >= window.start_ns && tick->end_ns <= window.end_ns;
}

/* The subject's figures in this tick, or an overflow cell's if the tick is full. */
struct tally *tick_cell(struct tick *tick, const struct subject *subject);
/* The same, with the thread, process and address left out unless `fields` names them. */
struct tally *tick_merged_cell(struct tick *tick, const struct subject *subject, uint32_t fields);
/* Adds to the samples, with the same fields left out. */
void tick_add_sample(struct tick *tick, const struct subject *subject, const struct tally *tally,
		     uint32_t fields);
void tick_clear_samples(struct tick *tick);
/* Adds a cell's figures to those of another subject, and removes it. */
void tick_move_cell(struct tick *tick, struct tally *cell, const struct subject *subject);
void tick_remove_cell(struct tick *tick, struct tally *cell);
/* Replaces resolved handles by their stacks, which merges cells. */
void tick_settle(struct tick *tick, struct pacer *pacer);
void tick_add_direct(struct tick *tick, const struct direct *direct);
void tick_free(struct tick *tick);

struct span_key {
	uint64_t owner; /* the thread that waits */
	uint64_t start_ns;
};

/* A wait that crosses the end of a tick. It is clipped when queried, and costs nothing per tick. */
struct span {
	struct subject subject;
	uint64_t start_ns;
	uint64_t end_ns;	  /* 0 while it is open */
	uint64_t woken_ns;	  /* 0 if it has not been, or nobody saw it */
	uint64_t noticed_ns;	  /* it is counted in the window that holds this time */
	uint64_t confirmed_ns;	  /* the end of the last tick at which it was seen open */
	uint64_t first_start_ns;  /* its start, less the attempts that it takes up; or 0. See
				     retries.h */
	uint64_t sites, sequence; /* as in a tally */
	uint32_t cpu;		  /* on which it ended */
	uint32_t cycle;		  /* the lowest tid of the deadlock that it was seen in, or 0 */
	bool early;
	bool timed_out;
	bool is_retried;      /* a later span takes it up */
	bool end_is_presumed; /* its real end may still arrive */
};

static inline uint64_t span_first_start_ns(const struct span *span)
{
	return span->first_start_ns ? span->first_start_ns : span->start_ns;
}

/* Adds the part of a span that lies in the window. Returns false if none does. */
bool span_clip(const struct span *span, struct window window, struct tally *tally);
static inline bool span_touches(const struct span *span, struct window window)
{
	return span->start_ns < window.end_ns &&
	       (!span->end_ns || span->end_ns > window.start_ns) &&
	       window.start_ns != window.end_ns;
}

static inline bool span_lies_within(const struct span *span, struct window window)
{
	return span->end_ns && !span->end_is_presumed &&
	       span_first_start_ns(span) >= window.start_ns && span->end_ns <= window.end_ns;
}

/* Whether the window has the end of its wait's last attempt, or of as much as there had been. */
static inline bool span_is_last_attempt(const struct span *span, struct window window)
{
	return !span->is_retried || span->end_ns >= window.end_ns;
}

static inline bool span_is_open_at(const struct span *span, uint64_t time_ns)
{
	return span->start_ns < time_ns && (!span->end_ns || span->end_ns > time_ns);
}

/* The span as a single event, as far as it had got by `until_ns`. */
struct direct span_as_direct(const struct span *span, uint64_t until_ns);

/* What a source of offcpu can tell beside the waits. */
enum knowledge {
	KNOWS_WAKE_UPS = 1 << 0,
	KNOWS_RUNS = 1 << 1,
	KNOWS_INTERRUPTS = 1 << 2,
	KNOWS_STEAL = 1 << 3,
};

/* All zeroes is an empty history. */
struct history {
	uint32_t knowledge;
	VECTOR(struct tick) ticks; /* oldest first */
	struct map spans;	   /* from struct span_key to struct span */
	struct pacer *pacer;	   /* for closing and settling ticks; may be NULL */
};

void history_clear(struct history *history);
/* The whole ticks that lie within the bounds, as one window; it is empty if there are none. */
struct window history_window(const struct history *history, uint64_t after_ns, uint64_t until_ns);
/*
 * Calls back for each cell of the window's ticks, and for each span's part of it. Time that has no
 * stack comes in pieces, with the stacks that the estimator gives it. Those are valid only during
 * the call.
 */
void history_visit(const struct history *history, struct window window, cell_visitor *visit,
		   void *context, struct pacer *pacer);
/* The same through an estimator of the caller's making, which is finished. */
void history_estimate(const struct history *history, struct window window,
		      struct estimator *estimator);
void history_settle(struct history *history);
void history_remove_span(struct history *history, struct span *span);
/* Drops the ticks and spans that lie wholly in the window. */
void history_forget(struct history *history, struct window window);
