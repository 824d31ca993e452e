/* The findings on all waits: this view's, and the lock view's, since one may explain the other. */
#pragma once

#include "causes/graph.h"
#include "views/lock/chains.h"

/* For a caller that walks both histories anyway. It shows this view's to graph_observer(). */
struct graph offcpu_begin_graph(const struct view_query *asked);
/* `locks` has seen the walk that built the chains. It frees that and the graph. */
void offcpu_finish_findings(struct graph *graph, struct survey *locks, const struct chains *chains);

void offcpu_find(const struct view_query *asked);
