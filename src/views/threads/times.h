/* A row of the threads view: where the window of a thread, or of all of a process's, went. */
#pragma once

#include "table/table.h"
#include "views/lock/chains.h"

struct thread_times {
	uint64_t running_ns, interrupted_ns, runnable_ns;
	uint64_t stolen_ns; /* a part of the time runnable */
	uint64_t blocked_ns[REASONS];
	uint64_t idle_ns, hindered_ns; /* parts of the time blocked */
	uint32_t blocked_by;	       /* a tid, or 0 */
	bool is_deadlocked;
	bool is_estimated; /* its reasons rest on samples */
	char *chain;	   /* NULL if it has none */
};

struct thread_settings {
	const struct chains *chains;
	bool hides_idle;
};

/* A query's refinement, for offcpu's history. */
void thread_add(struct row *row, const struct key *key, const struct stats *stats);
bool thread_refine(struct row *row, const struct row *summary, const void *argument);
void thread_times_destroy(void *detail);

static inline const struct thread_times *times_of(const struct row *row)
{
	return row->detail;
}

static inline uint64_t times_delay_ns(const struct thread_times *times)
{
	return times->interrupted_ns + times->runnable_ns + times->hindered_ns;
}

/* The part of an entry of offcpu's history in which its thread was held up. */
uint64_t thread_delay_ns(const struct key *key, const struct stats *stats);

uint64_t times_blocked_ns(const struct thread_times *times);
