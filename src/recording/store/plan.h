/*
 * Opens a store for reading, and chooses the blocks that cover a time. The tiers are a tree: each
 * block sums those of the pieces that start in it. A plan begins with the coarsest blocks that
 * there are, and replaces one by its parts if it is too long, or only a part of it is wanted. So a
 * week and a year take about as long to read, and a block that is lost has others stand in for it.
 */
#pragma once

#include "base/text.h"
#include "recording/store/piece_reader.h"

/* As it was when it was opened. */
struct store {
	char *path;
	int directory;
	VECTOR(struct piece) pieces[TIERS]; /* in order. Each is read when a plan first needs it */
	struct wall_range extent;
	const struct piece *newest; /* that has a block */
};

/* Fails if nothing in it can be read. */
struct store *store_open(const char *path, struct error *error);
/* It accepts NULL. */
void store_close(struct store *store);
/* Appends a sentence for each fault in the pieces that have been read. */
void store_list_faults(const struct store *store, word_list *faults);

/* One block, in a plan. */
struct span {
	struct window window; /* on the store's clock */
	const struct piece *piece;
	size_t index;
};

/* In order, and without overlap. */
typedef VECTOR(struct span) span_list;

static inline struct wall_range span_wall_range(const struct span *span)
{
	return (struct wall_range){ piece_wall_ns(span->piece, span->window.start_ns),
				    piece_wall_ns(span->piece, span->window.end_ns) };
}

/* The blocks are at most `resolution_ns` long where they can be. With 0, it chooses that itself. */
span_list store_plan(struct store *store, struct wall_range wanted, uint64_t resolution_ns);
