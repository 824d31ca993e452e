/* A live source that needs no BPF: one decoder, fed from perf mmap pages. */
#pragma once

#include "collect/perf/decoder.h"
#include "collect/source.h"

/* Opens the decoder's events, or returns NULL. Free it with source_destroy(). */
struct source *perf_source_create(const struct decoder_type *type, struct context *ctx,
				  struct aggregator *aggregator, struct error *error);
