/* The software engine: finds contended cache lines with a timer and the debug registers. */
#pragma once

#include "collect/context.h"
#include "collect/source.h"

/* Its threshold is the smallest share that nominates a line. */
struct source *software_create(struct context *ctx, struct aggregator *aggregator,
			       struct error *error);
