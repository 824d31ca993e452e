/* Writes a store as a run proceeds. It tells of its own troubles, and goes on through them. */
#pragma once

#include "recording/codec.h"
#include "recording/finding_records.h"
#include "recording/store/keeper.h"

struct store_run {
	ticked_views views; /* borrowed. All tick together */
	view_namer *name_of;
	char *const *arguments;	   /* pxtop's own */
	struct clock_anchor start; /* of the first tick */
};

struct store_writer;

/* Takes over the keeper. */
struct store_writer *store_writer_create(struct keeper *keeper, const struct store_run *run);
/* Writes the summaries as far as they have got. Returns false if not all could be written. */
bool store_writer_finish(struct store_writer *writer);

/* The time by which a tick should end, so that a summary can. */
uint64_t store_writer_due_ns(const struct store_writer *writer);
/* It goes into the store with the next tick, and the detail around it is kept. */
void store_writer_add_finding(struct store_writer *writer, const struct finding *finding);
/* Writes the views' new ticks. A stack that has not been named is left out. */
void store_writer_add_ticks(struct store_writer *writer);
/* The time that has been written is labelled by the old anchor, and the rest by this one. */
void store_writer_step_clock(struct store_writer *writer, struct clock_anchor anchor);
/* Call it just before the views' histories forget what has ended by that time. */
void store_writer_prepare_to_forget(struct store_writer *writer, uint64_t until_ns);
