/*
 * Chooses the blocks of a store that cover a time. The tiers are a tree: each
 * block sums those of the pieces that start in it. A plan begins with the coarsest blocks that
 * there are, and replaces one by its parts if it is too long, or only a part of it is wanted. So a
 * week and a year take about as long to read, and a block that is lost has others stand in for it.
 */
#pragma once

#include "recording/store/store.h"

/* The blocks are at most `resolution_ns` long where they can be. With 0, it chooses that itself. */
span_list store_plan(struct store *store, struct wall_range wanted, uint64_t resolution_ns);
