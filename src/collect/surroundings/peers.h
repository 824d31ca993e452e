/*
 * Finds who is at the other end of a wait, and adds FACT_PEER and FACT_CONNECTION.
 *
 * A wait that has ended most often shows it: the waker, or for TCP the sender. For the others,
 * holders.h searches the machine's open files.
 */
#pragma once

#include "collect/surroundings/scene.h"
#include "table/history.h"

/* All zeroes is ready for use. */
struct peers {
	struct map unanswered; /* the waits whose peer must be searched for, by tid */
	struct map awaited;    /* for how long each peer has been, since the last review, by pid */
	uint64_t reviewed_ns, next_search_ns;
};

struct peer_wait {
	struct party waiter;
	struct wait_object *object;
	const struct object_record *record;
	const struct culprit *waker; /* may be NULL */
	bool is_open;		     /* the history has it as an open wait */
	uint64_t weight_ns;	     /* otherwise, the time that it represents */
};

void peers_see_wait(struct peers *peers, const struct scene *scene, const struct peer_wait *wait);
/* `forks` says that its children answer, and that they end too soon to be watched themselves. */
typedef void peer_handler(void *context, const struct party *peer, bool forks);

/* Searches for the unknown peers, and calls back for each that has been awaited for long. */
void peers_review(struct peers *peers, const struct scene *scene, const struct history *history,
		  peer_handler *awaited, void *context);
void peers_clear(struct peers *peers);
