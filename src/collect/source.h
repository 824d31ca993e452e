/* A live source of one view's events, which feeds its aggregator. */
#pragma once

#include "table/aggregator.h"

enum flush_mode {
	FLUSH_QUICK, /* leave for later the stacks that the resolver has no room for */
	FLUSH_WAIT,  /* wait for room */
	FLUSH_FINAL, /* wait for room; this is the last tick */
};

struct source {
	const struct source_type *type;
	int fd; /* readable when its buffers are filling up; or -1 */
};

struct source_type {
	const char *name;
	/* Nothing is counted before this. */
	void (*begin)(struct source *source, uint64_t start_ns);
	/* The threshold applies from the next event on. May be NULL. */
	void (*set_threshold)(struct source *source, uint64_t threshold_ns);
	/* Reads a bounded number of records. May be NULL. */
	void (*drain)(struct source *source);
	/*
	 * Ends the aggregator's tick at this time. It also closes it, unless there is a
	 * close_tick(). Each call makes exactly one tick, even an empty one, since the recorder
	 * pairs the ticks of all views by their position.
	 */
	void (*tick)(struct source *source, uint64_t end_ns, enum flush_mode mode);
	/* May be NULL. It runs once every source has had its tick, since one may feed another's. */
	void (*close_tick)(struct source *source);
	void (*destroy)(struct source *source);
};

static inline void source_destroy(struct source *source)
{
	if (source)
		source->type->destroy(source);
}
