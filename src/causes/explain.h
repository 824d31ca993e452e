/*
 * Follows an edge to its cause. Each step appends a clause to the finding's sentence, adds a hop to
 * its path, and takes the blame from the step before, so the last one names the culprit:
 *
 *   nginx (tid 7) waited 4.2 s (84% of its time)
 *     for replies via 127.0.0.1:8080 from orders-app (pid 8),   peer.c
 *     which waits 90% of its time                               process.c
 *     for replies via 127.0.0.1:5432 from postgres (pid 9),     peer.c
 *     which is on a CPU 95% of the time                         process.c
 */
#pragma once

#include "causes/other_ends.h"

#define CHAIN_LIMIT 6
#define NEVER 2.0 /* as a least share */

struct explanation {
	const struct graph *graph;
	struct finding *finding;
	struct buffer *text;
	const struct group *group; /* of the victims' own waits; NULL once the chain has moved on */
	uint32_t chain[CHAIN_LIMIT]; /* the processes so far */
	size_t length;
	/* If not NULL, it gets ", which runs parse at a.py:7" for the first process awaited. */
	struct buffer *brief;
	bool is_all_stuck; /* each of them was in one wait nearly all the time */
};

/* Appends "for ...". */
void explain_edge(struct explanation *explanation, const struct edge *edge);

/* Appends ", which ...", and goes on from there. Returns false if it does nothing of note. */
bool explain_process(struct explanation *explanation, const struct awaited_process *awaited);

/* These are for the files of this directory. Each explains one kind of edge. */
void explain_cpu(struct explanation *explanation, const struct edge *edge);
void explain_disk(struct explanation *explanation, const struct edge *edge);
void explain_file_system(struct explanation *explanation, const struct edge *edge);
void explain_file_lock(struct explanation *explanation, const struct edge *edge);
void explain_lock(struct explanation *explanation, const struct edge *edge);
void explain_peer(struct explanation *explanation, const struct edge *edge);
/* Appends ", ..." if a lack of memory explains the edge. Otherwise it returns false. */
bool explain_memory(struct explanation *explanation, const struct edge *edge);

/* Whether a fact's subject is the edge's process, or one that suffers with it. */
bool is_about(const struct explanation *explanation, const struct edge *edge,
	      const struct fact *fact);
/* Makes something the cause, and adds no words. `root` tells it from others of its kind. */
void blame(struct explanation *explanation, enum finding_kind kind, const char *root,
	   const char *culprit);
void blame_process(struct explanation *explanation, enum finding_kind kind,
		   const struct party *who);
/* For when the chain has led to nothing out of the ordinary, and an earlier step stays the cause.
 */
void keep_blame(struct explanation *explanation, enum finding_kind kind, const char *last_victim);
void blame_stop(struct explanation *explanation, const struct edge *edge);
/* Sets the finding's `least_share`, if this is the victims' own wait. */
void require_share(struct explanation *explanation, double least_share);
/* For a wait that turns out to be idleness. */
void dismiss(struct finding *finding);
void note_evidence(struct explanation *explanation, enum evidence evidence);
/* The usual length of the edge's waits if most of its time is in slow ones; otherwise 0. */
uint64_t slow_wait_ns(const struct explanation *explanation, const struct edge *edge);
/* Appends " in flush", with the program's own function, if that has a name. */
void say_place(struct explanation *explanation, const struct edge *edge);
/* The same for a sleep of a process that others wait for, with its line. It adds to `brief`. */
void say_place_of_sleep(struct explanation *explanation, const struct edge *edge);
/* Appends " and other files", if the victims waited in that way mostly for those. */
void say_other_files(struct explanation *explanation, const struct edge *edge);
/* "postgres (pid 812)" */
void say_process(const struct party *who, struct buffer *out);

/* Of two forms of a verb, the second for a stall, which is over by the time that it is told. */
static inline const char *in_tense(const struct graph *graph, const char *present, const char *past)
{
	return graph->asked->stalled ? past : present;
}

static inline bool wants_brief(const struct explanation *explanation)
{
	return explanation->brief && explanation->length == 2;
}

static inline double percent(double share)
{
	return 100 * MIN(share, 1);
}
