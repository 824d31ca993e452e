/* The handlers that took much of a CPU. views/offcpu/findings.h asks for them. */
#pragma once

#include "causes/graph.h"

void kwork_find(const struct graph *graph);
