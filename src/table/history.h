/*
 * This directory stores what a view has gathered, and answers queries about it. It knows no
 * particular view: see entry.h.
 *
 * The way in. A source reports waits to an *aggregator* (aggregator.h), which sums them into
 * *entries*, each a key with its statistics (key.h, stats.h). A *tick* holds the entries of one
 * interval between two reads of the source. A *history* is a view's ticks, oldest first, and a
 * *window* is a run of whole ticks. Three things are kept beside the entries:
 *
 * - An *open wait* is one that was in progress at the end of a tick. It is stored once, as an
 *   interval, and stays in that form for some time after it has ended.
 * - A *direct event* is a wait or run that reached the threshold, and so is also listed singly. The
 *   word is perf's, from `perf record --off-cpu-thresh`.
 * - A *sample* is a wait that was picked at random to get a stack, weighted to represent those that
 *   the kernel only counted.
 *
 * compaction.h makes old ticks smaller, and retries.h joins the attempts at one wait.
 *
 * The way out. history_visit.c walks a window, and the *estimator* (estimator.h) uses the samples
 * to give stacks to the time that has none. A *query* (table.h) names a window, its filters
 * (filter.h) and the key fields to group by. Its result is a *table*, with a *row* (row.h) for each
 * group of entries. A *column* (column.h) reads one value from a row, for sorting (sort.h), the
 * screen and every format. trend.h follows one row over many windows.
 *
 * Nothing here fails. A tick that is full merges entries or counts a loss.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "table/estimator.h"
#include "table/key.h"
#include "table/stats.h"

#define DIRECT_LIMIT 65536 /* direct events in one tick */

struct losses {
	/* events missed, wholly or in part, for a full ring or table or a skipped hook */
	uint64_t lost;
	uint64_t unmatched; /* begins with no end, and ends with no begin */
	uint64_t direct_dropped;
	/* These two are 0 under full tracing: see collect/governor/. */
	uint64_t untraced_ns;	 /* in which some hooks were detached */
	uint64_t longest_gap_ns; /* between two sweeps; a shorter wait may have no event */
};

void losses_add(struct losses *losses, const struct losses *other);

struct window {
	uint64_t start_ns, end_ns;
};

static inline uint64_t window_length_ns(struct window window)
{
	return window.end_ns - window.start_ns;
}

static inline uint64_t window_overlap_ns(struct window a, struct window b)
{
	uint64_t start_ns = MAX(a.start_ns, b.start_ns), end_ns = MIN(a.end_ns, b.end_ns);

	return end_ns > start_ns ? end_ns - start_ns : 0;
}

/* A direct event. Whoever stores it holds its key. */
struct direct {
	struct key key;
	uint64_t start_ns;
	uint64_t duration_ns;
	uint64_t woken_ns; /* 0 if not yet woken, or if that was not seen */
	uint32_t cpu;	   /* on which it ended */
	bool open;
	bool began_before_tracing;
};

typedef VECTOR(struct direct) direct_list;

void directs_sort_longest_first(direct_list *directs);

/*
 * The memory that a tick takes. Its *residue* is the entries that have been downsampled as far as
 * they can be: they have no thread, stack or name left. The rest is reducible.
 */
struct footprint {
	size_t residue_bytes, reducible_bytes;
};

/* It covers the times after start_ns, up to and including end_ns. */
struct tick {
	uint64_t start_ns, end_ns;
	struct map entries; /* from struct key to struct stats */
	struct map samples; /* likewise; see estimator_add_sample() */
	direct_list directs;
	struct map facts; /* see facts.h */
	struct losses losses;
	bool is_resolved;    /* the resolver has named the stacks of all its entries */
	bool is_downsampled; /* its lighter entries have been moved to overflow entries */
	size_t residue;	     /* a lower bound on the entries that are residue */
	bool has_footprint;  /* `footprint` is up to date */
	struct footprint footprint;
};

static inline struct window tick_window(const struct tick *tick)
{
	return (struct window){ .start_ns = tick->start_ns, .end_ns = tick->end_ns };
}

static inline bool tick_lies_within(const struct tick *tick, struct window window)
{
	return tick->start_ns >= window.start_ns && tick->end_ns <= window.end_ns;
}

/* One for which the tick has no room counts as lost. */
void tick_add_fact(struct tick *tick, const struct fact *fact, struct fact_sums sums);
/* The key's statistics in this tick, or an overflow entry's if the tick is full. */
struct stats *tick_entry(struct tick *tick, const struct key *key);
/* The same, with the thread, process and address left out unless `fields` names them. */
struct stats *tick_merged_entry(struct tick *tick, const struct key *key, uint32_t fields);
/* Adds to the samples, with the same fields left out. */
void tick_add_sample(struct tick *tick, const struct key *key, const struct stats *stats,
		     uint32_t fields);
void tick_clear_samples(struct tick *tick);
/* Adds an entry's statistics to those of another key, and removes it. */
void tick_move_entry(struct tick *tick, struct stats *entry, const struct key *key);
void tick_remove_entry(struct tick *tick, struct stats *entry);
/* Replaces resolved handles by their stacks, which merges entries. */
void tick_resolve(struct tick *tick);
void tick_add_direct(struct tick *tick, const struct direct *direct);
void tick_free(struct tick *tick);

struct open_wait_key {
	uint64_t waiter; /* the thread that waits */
	uint64_t start_ns;
};

/*
 * It is clipped to the window when queried, so a thread that sleeps for hours costs nothing per
 * tick.
 */
struct open_wait {
	struct key key;
	uint64_t start_ns;
	uint64_t end_ns;   /* 0 until it has ended */
	uint64_t woken_ns; /* 0 if not yet woken, or if that was not seen */
	/*
	 * Its start, or that of the tick in which it was first reported. It adds to the count of
	 * the window that holds this time
	 */
	uint64_t noticed_ns;
	uint64_t confirmed_ns; /* the end of the last tick at which it was seen open */
	/*
	 * If it retries earlier attempts, its start moved back by their lengths; or 0. See
	 * retries.h.
	 */
	uint64_t first_start_ns;
	uint64_t sites, sequence; /* as in struct stats */
	uint32_t cpu;		  /* on which it ended */
	uint32_t cycle;		  /* the lowest tid of the deadlock that it was seen in, or 0 */
	bool began_before_tracing;
	bool timed_out;
	bool is_retried;      /* a later open wait is the next attempt */
	bool end_is_presumed; /* its real end may still arrive */
};

static inline uint64_t open_wait_first_start_ns(const struct open_wait *open_wait)
{
	return open_wait->first_start_ns ? open_wait->first_start_ns : open_wait->start_ns;
}

/* Adds the part of an open wait that lies in the window. Returns false if none does. */
bool open_wait_clip(const struct open_wait *open_wait, struct window window, struct stats *stats);
static inline bool open_wait_touches(const struct open_wait *open_wait, struct window window)
{
	return open_wait->start_ns < window.end_ns &&
	       (!open_wait->end_ns || open_wait->end_ns > window.start_ns) &&
	       window.start_ns != window.end_ns;
}

static inline bool open_wait_lies_within(const struct open_wait *open_wait, struct window window)
{
	return open_wait->end_ns && !open_wait->end_is_presumed &&
	       open_wait_first_start_ns(open_wait) >= window.start_ns &&
	       open_wait->end_ns <= window.end_ns;
}

/* Whether this is the last attempt at its wait, as far as the window shows. */
static inline bool open_wait_is_last_attempt(const struct open_wait *open_wait,
					     struct window window)
{
	return !open_wait->is_retried || open_wait->end_ns >= window.end_ns;
}

static inline bool open_wait_lasts_at(const struct open_wait *open_wait, uint64_t time_ns)
{
	return open_wait->start_ns < time_ns && (!open_wait->end_ns || open_wait->end_ns > time_ns);
}

/* The open wait as a single event, as far as it had got by `until_ns`. */
struct direct open_wait_as_direct(const struct open_wait *open_wait, uint64_t until_ns);

/* What a source can tell of a thread's time, beside its waits. */
enum capability {
	CAN_SEE_WAKE_UPS = 1 << 0,
	CAN_SEE_RUNS = 1 << 1,
	CAN_SEE_INTERRUPTS = 1 << 2,
	CAN_SEE_STEAL = 1 << 3,
	ONLY_SAMPLES_RUNS = 1 << 4,  /* so that even a thread's total of them is an estimate */
	SEES_WHOLE_MACHINE = 1 << 5, /* and not a target that someone chose */
};

/* All zeroes, with a type, is an empty history. */
struct history {
	const struct entry_type *type;
	uint32_t capabilities;	   /* enum capability bits */
	VECTOR(struct tick) ticks; /* oldest first */
	struct map open_waits;	   /* from struct open_wait_key to struct open_wait */
};

void history_clear(struct history *history);
bool history_is_downsampled(const struct history *history, struct window window);
/* The whole ticks that lie within the bounds, as one window; it is empty if there are none. */
struct window history_window(const struct history *history, uint64_t after_ns, uint64_t until_ns);
/*
 * Calls back for each entry of the window's ticks, and for each open wait's part of the window.
 * Time that has no stack comes as the estimator's entries, which do have one. The key and the
 * statistics are valid only during the call.
 */
void history_visit(const struct history *history, struct window window, entry_visitor *visit,
		   void *context);
/* The same, through an estimator that the caller has set up. This calls estimator_finish(). */
void history_estimate(const struct history *history, struct window window,
		      struct estimator *estimator);
/* Adds the facts of the window's ticks to a map of them. */
void history_sum_facts(const struct history *history, struct window window, struct map *facts);
/* Replaces handles by the stacks that have been named since, and then joins retries. */
void history_resolve(struct history *history);
void history_remove_open_wait(struct history *history, struct open_wait *open_wait);
/* Drops the ticks and open waits that lie wholly in the window. */
void history_forget(struct history *history, struct window window);
