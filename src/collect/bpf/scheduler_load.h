/* Fits bpf/scheduler.bpf.c to this kernel and these options, and loads and attaches it. */
#pragma once

#include "collect/bpf/collector.h"

struct scheduler_bpf;

/*
 * The caller destroys *opened, which may be set even on failure. The link of the task iterator
 * belongs to collector->programs. What works less well on this kernel becomes a warning.
 */
bool scheduler_load(struct collector *collector, struct scheduler_bpf **opened,
		    struct bpf_link **iterator, struct error *error);
