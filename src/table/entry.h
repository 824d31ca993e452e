/*
 * An entry is a key with its statistics, as in a BPF map or perf's struct hist_entry.
 *
 * This directory stores, merges and groups the entries of any view. What it must know of a
 * particular one, it asks of that view's struct entry_type.
 */
#pragma once

#include "table/key.h"
#include "table/stats.h"

/* Both are borrowed. */
struct entry {
	const struct key *key;
	const struct stats *stats;
};

typedef VECTOR(struct entry) entry_list;

typedef void entry_visitor(void *context, const struct key *key, const struct stats *stats);
/* How much an entry counts for, in a chart. */
typedef uint64_t entry_measure(const struct key *key, const struct stats *stats);

static inline uint64_t entry_total_ns(const struct key *key, const struct stats *stats)
{
	(void)key;
	return stats->total_ns;
}

static inline uint64_t entry_count(const struct key *key, const struct stats *stats)
{
	(void)key;
	return stats->count;
}

/* A second visitor, which shares the walk of the first. All zeroes is none. */
struct entry_observer {
	entry_visitor *visit;
	void *context;
};

static inline void observer_show(struct entry_observer observer, const struct key *key,
				 const struct stats *stats)
{
	if (observer.visit)
		observer.visit(observer.context, key, stats);
}

/* Why a thread waited. */
struct cause {
	enum reason reason;
	bool is_idle;			/* it had nothing to do */
	const struct reason_rule *rule; /* that gave the reason; or NULL */
	bool is_queued; /* it slept on a futex of its own, so the lock is not where the futex is */
};

/* Any function may be NULL. */
struct entry_type {
	/* Tells apart objects that have the same name and address. */
	uint64_t (*object_id)(const struct key *key);
	/* The key's stacks may be NULL or pending. */
	struct cause (*cause)(const struct key *key);
	/* Which of the kernel's counters holds such waits. It is part of the estimator's strata. */
	uint32_t (*counter)(const struct key *key);
	/* Takes what a later report of an open wait has learnt. */
	void (*update)(struct key *known, const struct key *report);

	/* When memory is short, idle entries are the first to be downsampled. */
	bool (*is_idle)(const struct key *key);
	/*
	 * Adjusts the downsampled key `rest`, which has the kind, the CPU and perhaps the stack and
	 * hint.
	 */
	void (*downsample)(const struct key *key, struct key *rest);
	/* The entries of one address mean something only together, so all stay or all go. */
	bool keeps_addresses_whole;
};

static inline struct cause entry_cause(const struct entry_type *type, const struct key *key)
{
	return type->cause ? type->cause(key) : (struct cause){ 0 };
}

static inline bool entry_is_idle(const struct entry_type *type, const struct key *key)
{
	return type->is_idle && type->is_idle(key);
}
