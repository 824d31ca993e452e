/* A decoder that rebuilds one view's history from the records that tick_writer.h wrote. */
#pragma once

#include "collect/perf/decoder.h"
#include "recording/recording.h"

/* The decoder belongs to the trace. The recording must outlive it. */
struct decoder *tick_reader_add(struct trace *trace, const struct recording *recording,
				const struct recorded_view *view, struct aggregator *aggregator,
				struct error *error);
