/*
 * This directory turns waits into causes.
 *
 * The *wait graph* has a node for each thread, of the target or outside it, and an *edge* from
 * there for each kind of thing that it waited for, weighted by time. An edge leads to a resource,
 * or through a fact (entries/facts.h) to another process and its edges.
 *
 *   graph.c      builds it, and requests.c finds the waits that only look idle
 *   pause.c, event_loop.c  find what holds up a runtime's threads, whatever each waits for
 *   symptoms.c   groups like edges of like threads, and has each group explained
 *   explain.h    follows one edge to its end. Each kind of cause has a file
 *   merge.c      makes one finding of the symptoms of one cause, and drops the slight ones
 *   verdict.c    says where the time went, for when nothing is found
 */
#pragma once

#include "base/units.h"
#include "entries/facts.h"
#include "report/function_poll.h"
#include "report/runners.h"
#include "report/survey.h"

/* A wait that is shorter is routine for a disk or a server. */
#define SLOW_NS (20 * NS_PER_MS)
#define LEAST_ATTEMPTS 3 /* that make a loop of retries */

enum edge_kind {
	EDGE_CPU,
	EDGE_STEAL,
	EDGE_DISK, /* also a page fault */
	EDGE_WRITEBACK,
	EDGE_RECLAIM, /* also the part that is spent on a CPU */
	EDGE_FILE_SYSTEM,
	EDGE_KERNEL, /* any other uninterruptible wait */
	EDGE_STOPPED,
	EDGE_FILE_LOCK,
	EDGE_LOCK,	 /* that the lock view does not know */
	EDGE_PEER,	 /* a reply, a connection, or room to write */
	EDGE_INPUT,	 /* data that it has not asked for: idle, unless the writer is held up */
	EDGE_COLLEAGUE,	 /* parked in the middle of a request */
	EDGE_PAUSE,	 /* asleep in the middle of one */
	EDGE_RETRY,	 /* asleep between attempts, by its function's name */
	EDGE_KNOWN_LOCK, /* from here on, an edge is no symptom: the lock view tells of this one */
	EDGE_SAFEPOINT,	 /* pause.c tells of this one */
	EDGE_UNEXPLAINED,
	EDGE_CLIENT, /* from here on, they are idle */
	EDGE_SLEEP,
	EDGE_PARKED,
	EDGE_CHILD,
	EDGE_IDLE,
	EDGE_KINDS,
};

struct edge {
	enum edge_kind kind;
	struct node *node;
	struct edge *next;   /* of the same node */
	struct key heaviest; /* borrowed. An outsider's has no stack */
	uint64_t total_ns, heaviest_ns, count;
	struct long_waits long_waits;
	struct culprit waker; /* that ended most of its time */
	uint64_t waker_ns;
	uint64_t judged_ns, turn_ns; /* see requests.c */
	bool is_estimated;
	bool is_filtered; /* by the filter box, so it is no symptom */
	bool is_told;	  /* in another finding, and so is none either */
	bool blocks_loop; /* it is in a callback of an event loop, and so is never idle */
};

/* A thread. */
struct node {
	struct party thread;
	bool is_outside, is_kernel_thread;
	bool was_frozen; /* known only of an outsider. The others have stacks */
	uint64_t life_ns, running_ns, interrupted_ns;
	struct edge *edges;
	struct node *next_in_process;
};

/* It must be freed before the data set's histories change. */
struct graph {
	const struct view_query *asked;
	const struct history *waits;
	bool lock_view_has_kernel_locks, lock_view_has_futexes, lock_view_has_parked;

	struct map nodes;     /* by tid */
	struct map processes; /* from a pid to its first node */
	struct map edges;
	struct map facts;
	struct map other_ends; /* see other_ends.h */
	struct culprit_poll wakers;
	struct runners runners;
	uint64_t nameless_ns; /* busy time that has lost its thread */
};

/* Set the first four members, and zero the rest. Then show it every entry of `waits`. */
struct entry_observer graph_observer(struct graph *graph);
void graph_complete(struct graph *graph);
void graph_free(struct graph *graph);

/* These two return NULL for none. */
const struct node *graph_thread(const struct graph *graph, uint32_t tid);
const struct node *graph_process(const struct graph *graph, uint32_t pid);
/* The time in the window for which it is known what the thread did. */
uint64_t graph_life_ns(const struct graph *graph, uint32_t tid);
uint64_t node_idle_ns(const struct node *node);
/* Visits the timer's samples in the window. */
void graph_visit_runs(const struct graph *graph, entry_visitor *visit, void *context);
/* Adds those of one process to a poll, which the caller clears. */
void graph_poll_runs(const struct graph *graph, uint32_t pid, struct function_poll *poll);

static inline bool edge_is_idle(const struct edge *edge)
{
	return (edge->kind >= EDGE_CLIENT || edge->kind == EDGE_INPUT) && !edge->blocks_loop;
}

#define for_each_edge(edge, node) for (struct edge *edge = (node)->edges; edge; edge = edge->next)
#define for_each_thread(node, first)                                                               \
	for (const struct node *node = (first); node; node = node->next_in_process)

/* Gives the sums of each fact of one kind. */
#define for_each_fact(sums, graph, wanted_kind)                                                    \
	map_for_each(const struct fact_sums, sums, &(graph)->facts)                                \
		if (fact_of(sums)->kind == (wanted_kind))

static inline double ratio(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

/* A fact's name, file or device, which may be NULL. */
static inline const char *or_empty(const char *name)
{
	return name ? name : "";
}
