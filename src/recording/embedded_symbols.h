/* Writes the names of the kernel addresses and cgroups that a recording mentions, once each. */
#pragma once

#include "collect/context.h"
#include "perf/record.h"
#include "recording/encoder.h"

struct embedded_symbols {
	struct context *ctx;
	struct encoder *encoder;
	uint64_t recent[8192]; /* addresses that need no second look */
	struct map symbols;    /* the starts of those that have been written */
	struct map cgroups;    /* from an interned path to its id */
	uint64_t recent_cgroup;
	struct field address_fields[64]; /* by event */
};

void embedded_symbols_init(struct embedded_symbols *embedded, struct context *ctx,
			   struct encoder *encoder, const struct perf_events *events);
void embedded_symbols_free(struct embedded_symbols *embedded);

void embedded_symbols_add_sample(struct embedded_symbols *embedded,
				 const struct perf_record *sample);
/* The id of a path that the context has interned, or 0. */
uint64_t embedded_symbols_add_cgroup(struct embedded_symbols *embedded, const char *path);
