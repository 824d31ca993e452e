/*
 * A *place* is where like threads wait for like things: a program's pool of threads, a kind of
 * edge, and the server, or else the function that waits.
 */
#pragma once

#include "causes/graph.h"

/* Beside the kinds of edge: a thread's time between two polls. */
#define PLACE_OF_TURNS EDGE_KINDS

/* Compared as bytes. */
struct place_key {
	struct task_names pool; /* with the threads' name cut at its first digit */
	uint64_t where;
	uint32_t kind;
	uint32_t blocks_loop;
};

/* One long wait or turn. */
struct episode {
	struct place_key place;
	struct party thread;
	struct window window;
};

typedef VECTOR(struct episode) episode_list;

struct task_names pool_of(const struct party *thread);
struct place_key place_of_wait(const struct key *wait, enum edge_kind kind);
/* False where a thread is idle, or may be. */
bool place_holds_thread_up(const struct place_key *place);
/* Returns false for a wait that holds nothing up, or of which too little is known. */
bool episode_of_wait(const struct graph *graph, const struct open_wait *wait, bool is_of_server,
		     struct episode *episode);
struct place_key place_of_turns(const struct party *thread);
