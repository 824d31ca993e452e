/* Who was most often at the other end of each process's objects. */
#pragma once

#include "causes/graph.h"

/* A process that is waited for. */
struct awaited_process {
	struct party who;    /* it has a tid if mostly one thread answered */
	double share;	     /* of the time, for which it was awaited */
	bool is_one_of_many; /* others were at that end for most of the time */
};

/* Fills in graph->other_ends from its facts. */
void other_ends_index(struct graph *graph);
/* Its pid is 0 if that is unknown. */
struct awaited_process find_peer(const struct graph *graph, const struct edge *edge);
/* In a queue for a lock, each waiter is woken by the one before. This prefers one that is in none.
 */
struct awaited_process find_holder(const struct graph *graph, const struct edge *edge);
