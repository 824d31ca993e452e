/* A live source that needs no BPF: a decoder, fed from perf mmap pages. */
#pragma once

#include "collect/perf/decoder.h"
#include "collect/source.h"

struct source *tracer_create(const struct decoder_type *type, struct context *ctx,
			     struct aggregator *aggregator, struct error *error);
