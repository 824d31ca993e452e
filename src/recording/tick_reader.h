/* Rebuilds one view's history from the records that tick_writer.h wrote. */
#pragma once

#include "collect/context.h"
#include "collect/perf/tasks.h"
#include "recording/definitions.h"
#include "recording/recording.h"
#include "recording/store/stored_names.h"

/* It borrows all of these. */
struct tick_reader {
	struct context *ctx;
	struct traced_tasks *tasks; /* which say who is in the target */
	const struct definitions *definitions;
	const struct recorded_view *view;
	struct aggregator *aggregator;
	uint64_t threshold_ns; /* of the direct events to keep */

	/* For a store, whose pieces are laid end to end. */
	struct stored_names *names; /* NULL if the target has none */
	uint64_t shift_ns;	    /* added to each time, modulo 2^64 */
	uint64_t cut_ns; /* before which the time of open waits is accounted for already */
	bool reads_only_open_waits;
};

/* Takes any record that is no definition, and ignores those of other views. */
void tick_reader_read(struct tick_reader *reader, const struct wire_field *record);
