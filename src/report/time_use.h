/*
 * A *use* of time is what a program was doing, in words that are the same in another run: "waiting
 * for cache_lock". Between them, the views' uses have each moment of a thread's time once. diff/
 * says which of them have changed.
 */
#pragma once

#include "report/query.h"

/*
 * A thread has only so much time, so one change brings others about. Of two that cancel out, the
 * higher is taken for the cause.
 */
enum use_rank {
	RANK_IDLE,
	RANK_RUNNING,
	RANK_RUNNABLE,
	RANK_BLOCKED,
	RANK_CONTENDED,
};

struct time_use {
	const char *process; /* NULL for the machine */
	const char *doing;
	uint64_t total_ns;
	enum use_rank rank;
	/* A finding explains it if it is of one of these kinds, or has this object. May be NULL. */
	uint32_t finding_kinds;
	const char *object;
};

/* The use and its texts last only for the call. */
struct time_use_sink {
	void (*add)(void *context, const struct time_use *use);
	void *context;
};

static inline void time_use_add(const struct time_use_sink *sink, struct time_use use)
{
	if (use.total_ns)
		sink->add(sink->context, &use);
}

/* Appends " in f", or nothing if the frame is NULL. Code with no symbol goes by its file. */
void time_use_say_function(const struct frame *function, struct buffer *out);
