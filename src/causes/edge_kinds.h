/* Says which kind of edge a wait is. */
#pragma once

#include "causes/graph.h"

/* For the blocked part of one of the target's waits. */
enum edge_kind edge_kind_of_wait(const struct graph *graph, const struct key *wait);
/* For what a thread outside the target was seen to do. The object may be NULL. */
enum edge_kind edge_kind_of_activity(enum activity activity, const struct wait_object *object);
/* Whether any of the stack's kernel functions begins with the name. The stack may be NULL. */
bool waits_in_kernel_function(const struct stack *stack, const char *name);
/* By its stack, since the file system may have been thawed by the time that the wait ends. */
bool waits_for_thaw(const struct key *wait);
/* Whether such a wait is in a callback of an event loop, which cannot poll meanwhile. */
bool wait_blocks_loop(enum edge_kind kind, const struct key *wait);
