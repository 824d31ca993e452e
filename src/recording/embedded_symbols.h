/* Writes the names of the kernel addresses and cgroups that a recording mentions, once each. */
#pragma once

#include "collect/context.h"
#include "perf/record.h"
#include "recording/encoder.h"

struct glossary {
	struct context *ctx;
	struct notebook *notebook;
	uint64_t recent[8192]; /* addresses that need no second look */
	struct map symbols;    /* the starts of those that have been written */
	struct map cgroups;    /* from an interned path to its id */
	uint64_t recent_cgroup;
	struct field address_fields[64]; /* by event */
};

void glossary_init(struct glossary *glossary, struct context *ctx, struct notebook *notebook,
		   const struct perf_events *events);
void glossary_free(struct glossary *glossary);

void glossary_cover_sample(struct glossary *glossary, const struct perf_record *sample);
/* The id of a path that the host has interned, or 0. */
uint64_t glossary_cover_cgroup(struct glossary *glossary, const char *path);
