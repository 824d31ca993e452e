/* What is usual at each place, and whether an episode there is a stall. */
#pragma once

#include "views/offcpu/place.h"

/* A checkpoint gives a healthy disk a long tail. */
#define LEAST_STALL_ON_DISK_NS (500 * NS_PER_MS)

/* All zeroes knows nothing. */
struct usual {
	struct map pools, places;
	uint64_t time_ns, faded_ns;
};

void usual_learn_tick(struct usual *usual, const struct graph *graph, const struct tick *tick);
void usual_learn_episode(struct usual *usual, const struct episode *episode);

/* Whether it often waits for clients, so that a sleep of its keeps them waiting. */
bool usual_is_server(const struct usual *usual, const struct party *thread);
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
