/*
 * A goroutine that waits for a lock blocks no thread, so no hook sees it. Each look at them stands
 * for the time since the look before. That time becomes an entry of the lock view, by call site.
 */
#pragma once

#include "symbols/runtimes/report.h"
#include "table/aggregator.h"

struct context;

struct goroutine_wait {
	struct key key;
	uint64_t total_ns;
};

/* All zeroes is empty. */
struct goroutines {
	struct map processes; /* by pid: its names, and the time that this tick's looks cover */
	VECTOR(struct goroutine_wait) waits; /* of this tick */
};

void goroutines_add_report(struct goroutines *goroutines, struct context *ctx,
			   const struct runtime_report *report);
/* A report has only a pid, and this gives it the rest. */
void goroutines_see_task(struct goroutines *goroutines, const struct key *task);
/* The aggregator is the lock view's, and may be NULL. */
void goroutines_end_tick(struct goroutines *goroutines, struct aggregator *locks);
void goroutines_clear(struct goroutines *goroutines);
