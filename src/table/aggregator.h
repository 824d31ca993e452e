/*
 * Builds a view's history from what any source can report: a single wait, ended or still open, or
 * the change in a counter. A tick goes like this:
 *
 * 1. The source adds what it has, at any time.
 * 2. aggregator_end_tick() fixes the end, and the source reports its counters and open waits.
 * 3. aggregator_close_tick() moves the tick into the history, and begins the next.
 *
 * The arguments are borrowed: the aggregator takes its own references to a key's stacks.
 */
#pragma once

#include "table/event_log.h"

/* One wait, as a source reports it. */
struct wait {
	struct key key;
	uint64_t waiter; /* with start_ns, identifies the wait across reports */
	uint64_t start_ns;
	uint64_t end_ns;   /* or when it was seen open */
	uint64_t woken_ns; /* 0 if not yet woken, or if that was not seen */
	/* With which it was sampled. Below 1, it also represents waits that were only counted. */
	double probability;
	uint64_t sites;		  /* as in struct stats */
	uint32_t cpu;		  /* on which it ended */
	bool represents_overflow; /* those waits were counted in an overflow slot */
	bool timed_out;		  /* an interrupt ended it, and not another thread */
	bool direct;		  /* it reached the threshold */
	bool began_before_tracing;
};

/* Waits that the kernel summed in a counter, and did not send singly. They have no stack. */
struct counted_waits {
	uint64_t count;
	uint64_t total_ns;
	uint64_t runnable_ns;
	uint64_t min_ns; /* 0 if it is not known */
	uint64_t max_ns;
	uint64_t sites;
};

struct aggregator {
	struct history history;
	struct tick tick;    /* the one being built; end_ns is UINT64_MAX until it is known */
	struct map timeouts; /* each thread's last wait, if that timed out */
	struct event_log log;
	uint64_t sequence;
	/* A wait below the threshold is listed too, while its tick lists fewer events than this. */
	size_t short_wait_limit;
	uint32_t fields; /* those that queries may group by; all, unless the owner knows better */
};

void aggregator_init(struct aggregator *aggregator, const struct entry_type *type,
		     uint64_t start_ns);
/* Drops all but the open waits, and begins a tick. */
void aggregator_restart(struct aggregator *aggregator, uint64_t start_ns);
void aggregator_free(struct aggregator *aggregator);

/*
 * Adds the wait to its key's entry, or ends its open wait if it has one. If it was sampled, it is
 * added to the tick's samples as well.
 */
void aggregator_add_ended(struct aggregator *aggregator, const struct wait *wait);
/* A source repeats this at every tick for as long as the wait lasts. */
void aggregator_add_open(struct aggregator *aggregator, const struct wait *wait);
/* Gives a stack and an object to a wait that is already open. */
void aggregator_add_stack(struct aggregator *aggregator, const struct wait *wait);
/* The stack that an open wait was given, or NULL. */
struct stack *aggregator_known_stack(struct aggregator *aggregator, const struct wait *wait);
/* Lists a wait as a direct event, without adding its time, which a counter already has. */
void aggregator_add_direct(struct aggregator *aggregator, const struct wait *wait);
/* The estimator gives them stacks when they are queried. */
void aggregator_add_counted(struct aggregator *aggregator, const struct key *key,
			    const struct counted_waits *waits);

/* The same for waits whose key is an estimate already. It keeps its stack, object and culprit. */
void aggregator_add_estimate(struct aggregator *aggregator, const struct key *key,
			     const struct counted_waits *waits);

/* Adds statistics that need no estimate. */
void aggregator_add_stats(struct aggregator *aggregator, const struct key *key,
			  const struct stats *stats);
/* Adds a sample that is already weighted, as one from a recording is. */
void aggregator_put_sample(struct aggregator *aggregator, const struct key *key,
			   const struct stats *stats);
/* The key's statistics in this tick, for a source to add to. */
struct stats *aggregator_entry(struct aggregator *aggregator, const struct key *key);
/*
 * Copies an open wait that another aggregator built. Unlike one from aggregator_add_open(), it
 * stays open until it is put again.
 */
void aggregator_put_open_wait(struct aggregator *aggregator, uint64_t waiter,
			      const struct open_wait *open_wait);
/*
 * Once this tick has three quarters of DIRECT_LIMIT, drops its shortest direct events. Of those
 * below `wanted_ns`, it keeps only the `spare` longest. Returns the duration from which on no spare
 * one was dropped, or 0 if it had no need to drop any.
 */
uint64_t aggregator_drop_short_directs(struct aggregator *aggregator, size_t spare,
				       uint64_t wanted_ns);
void aggregator_add_losses(struct aggregator *aggregator, const struct losses *losses);

/* Fixes the end of the tick. The source then delivers what it still holds, and the tick closes. */
void aggregator_end_tick(struct aggregator *aggregator, uint64_t end_ns);
void aggregator_close_tick(struct aggregator *aggregator);
