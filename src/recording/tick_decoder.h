/* A decoder that gives a tick reader the records in a recording's samples. */
#pragma once

#include "collect/perf/decoder.h"
#include "recording/recording.h"

/* The decoder belongs to the trace. The recording must outlive it. */
struct decoder *tick_decoder_add(struct trace *trace, const struct recording *recording,
				 const struct recorded_view *view, struct aggregator *aggregator,
				 struct error *error);
