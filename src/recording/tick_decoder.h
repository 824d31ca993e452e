/* A decoder that gives a tick reader the records in a recording's samples. */
#pragma once

#include "collect/perf/decoder.h"
#include "recording/recording.h"

/*
 * The decoder belongs to the trace. The recording must outlive it. It lists the events that reach
 * `wanted_ns`, even if they are below its own threshold, where the file has only some.
 */
struct decoder *tick_decoder_add(struct trace *trace, const struct recording *recording,
				 const struct recorded_view *view, struct aggregator *aggregator,
				 uint64_t wanted_ns, struct error *error);
