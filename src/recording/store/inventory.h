/* The pieces that are in a store, and which of them must go. */
#pragma once

#include "recording/store/layout.h"
#include "table/history.h"

struct held_piece {
	struct piece_name name;
	uint64_t end_ns;
	uint64_t bytes; /* on the disk */
	/* Detail stays for good only if something was found near it, or no summary has its time. */
	bool is_wanted, is_summarised;
};

/* All zeroes is empty. */
struct inventory {
	struct map pieces; /* by name, in order of their first writing */
	uint64_t bytes, detail_bytes;
	uint64_t end_ns;
	uint64_t wanted_until_ns;
};

/*
 * Adds the pieces that are there. A file that has a piece's name, but that pxtop has not written,
 * is left out, and so is never removed. Sets errno on failure.
 */
bool inventory_take(struct inventory *inventory, int directory);
/* Adds a piece, or notes that it has grown. */
void inventory_update(struct inventory *inventory, const struct piece_name *name, uint64_t end_ns,
		      uint64_t bytes);
void inventory_note_summary(struct inventory *inventory, struct window window);
/* The window may reach into the future. */
void inventory_want_detail(struct inventory *inventory, struct window window);

/* Calls back for each piece that has to go, and drops it. */
void inventory_evict(struct inventory *inventory, struct store_limits limits,
		     void (*remove)(void *context, const struct piece_name *name), void *context);
void inventory_clear(struct inventory *inventory);
