/*
 * Builds a view's history from what any source can say: a single wait, ended or open, or the change
 * in a counter. Every input takes its own reference to the key's stacks.
 */
#pragma once

#include "table/history.h"

struct wait {
	struct key key;
	uint64_t waiter; /* with start_ns, names the wait from its being open to its end */
	uint64_t start_ns;
	uint64_t end_ns;   /* or when it was seen open */
	uint64_t woken_ns; /* 0 if it has not been, or nobody saw it */
	/* That it was chosen. Below 1, it also speaks for waits that were only counted. */
	double probability;
	uint64_t sites;		  /* as in stats */
	uint32_t cpu;		  /* on which it ended */
	bool speaks_for_overflow; /* those waits were counted in an overflow slot */
	bool timed_out;		  /* an interrupt ended it, and not another thread */
	bool direct;
	bool began_before_tracing;
};

/* Waits that were counted, and not sent singly. */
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
	uint64_t sequence;
	uint32_t fields; /* those that queries may group by; all, unless the owner knows better */
};

void aggregator_init(struct aggregator *aggregator, const struct entry_type *type,
		     uint64_t start_ns);
/* Drops all but the open waits, and begins a tick. */
void aggregator_restart(struct aggregator *aggregator, uint64_t start_ns);
void aggregator_free(struct aggregator *aggregator);

void aggregator_add_ended(struct aggregator *aggregator, const struct wait *wait);
/* A source repeats this at every tick for as long as the wait lasts. */
void aggregator_add_open(struct aggregator *aggregator, const struct wait *wait);
/* Gives a stack to a wait that is already open. */
void aggregator_add_stack(struct aggregator *aggregator, const struct wait *wait);
/* The stack that an open wait was given, or NULL. */
struct stack *aggregator_known_stack(struct aggregator *aggregator, const struct wait *wait);
/* Lists a wait that a counter holds. */
void aggregator_add_direct(struct aggregator *aggregator, const struct wait *wait);
/* The estimator gives them stacks when they are queried. */
void aggregator_add_counted(struct aggregator *aggregator, const struct key *key,
			    const struct counted_waits *waits);

/* Figures that are complete as they are. */
void aggregator_add_stats(struct aggregator *aggregator, const struct key *key,
			  const struct stats *stats);
/* A sample as another aggregator had it. */
void aggregator_put_sample(struct aggregator *aggregator, const struct key *key,
			   const struct stats *stats);
/* The key's figures in this tick, for a source to add to. */
struct stats *aggregator_entry(struct aggregator *aggregator, const struct key *key);
/* Sets an open wait as another aggregator had it. If it is open, it stays so until it is set again.
 */
void aggregator_put_open_wait(struct aggregator *aggregator, uint64_t waiter,
			      const struct open_wait *open_wait);
/*
 * If this tick's direct events near their limit, makes room for a quarter more by dropping the
 * shortest. Of those below `wanted_ns`, it keeps only the `spare` longest, and returns the length
 * from which it has them all.
 */
uint64_t aggregator_drop_short_directs(struct aggregator *aggregator, size_t spare,
				       uint64_t wanted_ns);
void aggregator_add_losses(struct aggregator *aggregator, const struct losses *losses);

/* Fixes the end of the tick. The source then delivers what it still holds, and the tick closes. */
void aggregator_end_tick(struct aggregator *aggregator, uint64_t end_ns);
void aggregator_close_tick(struct aggregator *aggregator);
