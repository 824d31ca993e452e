/*
 * Watches one cache line for a few milliseconds with the debug registers. The kernel takes each
 * hit, so the threads get no signal, and nothing is left if pxtop dies.
 */
#pragma once

#include "collect/memory/code.h"
#include "entries/c2c.h"

#define WATCHED_THREAD_LIMIT 32

struct watched_thread {
	uint32_t pid, tid;
	uint64_t address; /* of the line, in its process */
};

struct watch_hit {
	uint64_t time_ns;
	uint64_t code;
	uint32_t thread; /* an index */
	uint32_t cpu;
	struct access_shape shape;
};

typedef VECTOR(struct watch_hit) hit_list;

enum watch_result {
	WATCH_CONTENDED,
	WATCH_QUIET,   /* at most one thread used it, or they hardly wrote */
	WATCH_APART,   /* several used it, but in turns */
	WATCH_REFUSED, /* as when their debug registers are busy */
	WATCH_GONE,    /* the threads have exited */
};

/*
 * Runs one round, and appends its hits. The threads are started in order. For WATCH_REFUSED,
 * `refusal` gets the errno.
 */
enum watch_result watch_line(struct code_reader *code, const struct watched_thread *threads,
			     size_t count, hit_list *hits, int *refusal);
