/*
 * What is usual at each place. A *place* is where like threads wait for like things: a program's
 * pool of threads, a kind of edge, and the server, or else the function that waits.
 */
#pragma once

#include "causes/graph.h"

/* A checkpoint gives a healthy disk a long tail. */
#define LEAST_STALL_ON_DISK_NS (500 * NS_PER_MS)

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

/* All zeroes knows nothing. */
struct usual {
	struct map pools, places;
	uint64_t time_ns, faded_ns;
};

/* Returns false for a wait that holds nothing up, or of which too little is known. */
bool episode_of_wait(const struct graph *graph, const struct open_wait *wait,
		     struct episode *episode);
struct place_key place_of_turns(const struct party *thread);

void usual_learn_tick(struct usual *usual, const struct graph *graph, const struct tick *tick);
void usual_learn_episode(struct usual *usual, const struct episode *episode);

/* Whether it is one of many waits for a disk, and no longer than a healthy one sometimes takes. */
bool usual_is_tail_of_disk(const struct usual *usual, const struct episode *episode);

enum judgement {
	JUDGED_ORDINARY,
	JUDGED_TOO_SOON, /* it may yet turn out to be either */
	JUDGED_STALL,
};

/*
 * Judges an episode that it has learnt. If `is_final`, it goes by what is known so far. It sets
 * *usual_ns for a stall, to 0 if the place usually has no waits.
 */
enum judgement usual_judge(const struct usual *usual, const struct place_key *key,
			   uint64_t length_ns, bool is_final, uint64_t *usual_ns);
void usual_clear(struct usual *usual);
