/* The verdict for a window that has no finding. */
#pragma once

#include "causes/graph.h"

/* Says where the time went. It gives no all-clear if any thread's time is unexplained. */
void verdict_without_findings(const struct graph *graph);
