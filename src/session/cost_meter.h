/*
 * Measures what pxtop costs: the CPU time of its threads, and of its hooks.
 *
 * Hooks run in other tasks' time. The kernel times BPF programs only while someone holds a
 * descriptor from BPF_ENABLE_STATS, and that adds two clock reads to every run of every program.
 * So the meter holds one for a twentieth of the time, and takes the rate that it sees for the rest.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum cost_accuracy {
	COST_EXACT,	/* no hook is attached */
	COST_ESTIMATED, /* the hooks' part is from a sample */
	COST_AT_LEAST,	/* some hooks cannot be timed */
};

struct cost {
	double percent; /* of one CPU */
	enum cost_accuracy accuracy;
};

struct dataset;

struct cost_meter {
	const struct dataset *dataset;
	uint64_t read_at_ns, threads_ns;
	uint64_t due_ns;   /* of the next step; 0 if there is none */
	int statistics_fd; /* -1 between samples */
	uint64_t sampled_from_ns, hooks_ns;
	double hooks_percent;
	bool has_sample;
};

/* The data set must have begun. */
void cost_meter_start(struct cost_meter *meter, const struct dataset *dataset);
/* Begins or ends a sample, if that is due. */
void cost_meter_step(struct cost_meter *meter);
/* The cost since the last reading. */
struct cost cost_meter_read(struct cost_meter *meter);
void cost_meter_stop(struct cost_meter *meter);
