/* A store, as a reader has it. */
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

/* One block. */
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

/* Appends the blocks of that tier that lie in the window, and finer ones where it has none. */
void store_cover(struct store *store, enum tier tier, struct window window, span_list *spans);
/* Those that cover all of its time. */
span_list store_coarsest_blocks(struct store *store);
