/*
 * Plays a time of a store into aggregators. Its blocks are laid end to end, so the time in which
 * nothing was watched is no part of any window. The clock that this gives starts at the wall time
 * of the first.
 */
#pragma once

#include "recording/store/plan.h"
#include "recording/tick_reader.h"

struct stored_view {
	struct recorded_view recorded;
	struct aggregator *aggregator;
	uint64_t threshold_ns; /* of the direct events to keep */
};

/* A span, and where it starts on the player's clock. */
struct played_span {
	uint64_t start_ns;
	struct span span;
};

/* Set the first two, add the views, and zero the rest. */
struct store_player {
	struct store *store;
	struct context *ctx;
	VECTOR(struct stored_view) views;

	VECTOR(struct played_span) spans;
	struct window extent;
	size_t next;
	struct piece_cursor cursor;
	struct definitions definitions;
	struct traced_tasks tasks;
	struct stored_names names;
	uint64_t cut_ns; /* see struct tick_reader */
};

/* Starts again, with another time. It fails if the store has nothing from then, or the first time,
 * no process with one of the target's names. */
bool store_player_begin(struct store_player *player, struct wall_range wanted,
			uint64_t resolution_ns, struct error *error);
/* Gives the findings that began in that time, with their times on its clock. */
void store_player_read_findings(struct store_player *player, finding_taker *take, void *context);
/* Plays at least one block, as one tick, to about that time. Returns the time that it reached. */
uint64_t store_player_advance(struct store_player *player, uint64_t until_ns);
void store_player_free(struct store_player *player);
