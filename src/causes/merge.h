/* One cause makes one finding, and a slight one none. */
#pragma once

#include "causes/graph.h"

/* It works on the query's findings from index `first` on. */
void merge_findings(const struct graph *graph, size_t first);
