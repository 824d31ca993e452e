/* The finding for goroutines that wait for a lock. They are no threads, so it counts them instead.
 */
#pragma once

#include "causes/graph.h"

void goroutines_describe(const struct graph *graph, const struct group *group,
			 struct finding *finding, struct buffer *text);
